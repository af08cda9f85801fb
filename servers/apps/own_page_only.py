"""Keep other sites and other accounts out of the app, and keep the app's page away from them."""

import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The browser loads nothing from elsewhere, and no other site may put the page in a frame.
POLICY = b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


class OwnPageOnly:
    """Streamlit by itself lets in anyone on this computer, under any Host and from any port.

    The first request brings the token in its address, and the later ones in a cookie.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        cookie = f"chat_token_{scope['server'][1]}"  # cookies are shared by all of a host's ports

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                remembered = f"{cookie}={self.token}; Path=/; HttpOnly; SameSite=Strict"
                ours = [(b"content-security-policy", POLICY), (b"set-cookie", remembered.encode())]
                message["headers"] = [*message.get("headers", []), *ours]
            await send(message)

        if not (refused := self.refusal(HTTPConnection(scope), cookie)):
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before it is accepted, this is a 403
        else:
            await refused(scope, receive, send)

    def refusal(self, request: HTTPConnection, cookie: str) -> PlainTextResponse | None:
        host = request.headers.get("host", "")
        if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host):
            return PlainTextResponse("This app answers only to 127.0.0.1 and localhost.", 421)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Only this app's own page may use it.", 403)
        offered = request.query_params.get("token") or request.cookies.get(cookie, "")
        if not secrets.compare_digest(offered.encode(), self.token.encode()):
            return PlainTextResponse("Open the app by its whole address, with the token.", 401)
        return None
