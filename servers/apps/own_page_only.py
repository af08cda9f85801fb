"""Keep other web sites out of the app, and keep the app's page away from them."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The browser loads nothing from elsewhere, and no other site may put the page in a frame.
POLICY = b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


def refusal(headers: Headers) -> PlainTextResponse | None:
    host = headers.get("host", "")
    if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host):
        return PlainTextResponse("This app answers only to 127.0.0.1 and localhost.", 421)
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("Only this app's own page may use it.", 403)
    return None


class OwnPageOnly:
    """Streamlit by itself accepts any Host, and a page from any port of this computer."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = (b"content-security-policy", POLICY)
                message["headers"] = [*message.get("headers", []), policy]
            await send(message)

        if scope["type"] == "lifespan" or not (refused := refusal(Headers(scope=scope))):
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before it is accepted, this is a 403
        else:
            await refused(scope, receive, send)
