"""Play the person at the browser, on the sign-in page of lesson 19's authorization server."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import httpx

from workbook.errors import WorkbookError

TIMEOUT_SECONDS = 30
# A description is optional, and this error often comes with none.
USUAL_CAUSES = {"access_denied": "The person said no, is unknown, or may not have this scope."}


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


def unless_refused(answer: Mapping[str, Any]) -> Mapping[str, Any]:
    """An issuer's answer from either endpoint. An OAuth error stops the cell with one line."""
    if not (error := answer.get("error")):
        return answer
    why = answer.get("error_description") or USUAL_CAUSES.get(error, "It gave no description.")
    raise WorkbookError(" ".join(f"The issuer refused with {error}: {why}".split()))


def browser_of(user: str, seconds: int = 3600) -> Callable[[str], Awaitable[None]]:
    """An `open_url` for the MCP SDK's `BrowserAuth`: it approves, and returns to the app."""

    async def open_url(url: str) -> None:
        async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS) as browser:
            await browser.get(await approve(url, user, seconds))

    return open_url
