"""Play the person at the browser, on the sign-in page of lesson 19's authorization server."""

from collections.abc import Awaitable, Callable

import httpx

from workbook.errors import WorkbookError

TIMEOUT_SECONDS = 30


async def approve(url: str, user: str, seconds: int = 3600) -> httpx.URL:
    """Open `url` and click "I am `user`". Returns where the browser would be sent next."""
    async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as browser:
        reply = await browser.get(url)
        while reply.next_request and reply.next_request.url.path in ("/authorize", "/sign-in"):
            reply = await browser.send(reply.next_request)
        if reply.is_success:
            reply = await browser.post(reply.url, data={"user": user, "seconds": seconds})
    if not reply.next_request:
        raise WorkbookError(f"The sign-in failed with status {reply.status_code}: {reply.text}")
    return reply.next_request.url


def browser_of(user: str, seconds: int = 3600) -> Callable[[str], Awaitable[None]]:
    """An `open_url` for the MCP SDK's `BrowserAuth`: it approves, and returns to the app."""

    async def open_url(url: str) -> None:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as browser:
            await browser.get(await approve(url, user, seconds))

    return open_url
