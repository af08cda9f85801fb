"""Run an MCP server on the transport that its command line names.

Over HTTP, the environment says how:

HOST, PORT      where to listen: 127.0.0.1 and 8000 unless set
MCP_TOKEN       a bearer token that every request must carry, except GET /health
ALLOWED_HOSTS   the names, besides loopback's, by which clients reach it, with commas between
OAUTH_ISSUER    in place of MCP_TOKEN: the authorization server whose tokens are accepted
PUBLIC_URL      with OAUTH_ISSUER: the address that clients use, if it is not HOST and PORT
"""

import argparse
import os
import secrets
import sys
from collections.abc import Mapping, Sequence

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.types import INVALID_REQUEST
from sse_starlette.sse import AppStatus
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEALTH = "/health"
SHORTEST_TOKEN = 16
GRACE_SECONDS = 8  # Docker and Cloud Run send SIGKILL 10 s after SIGTERM


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--transport", choices=["stdio", "sse", "streamable-http"], default="stdio")
    return parser


def serve(
    server: MCPServer,
    transport: str,
    *,
    stateless: bool = False,
    middleware: Sequence[Middleware] = (),
) -> None:
    """Serve on stdio, or over HTTP on HOST and PORT."""
    if transport == "stdio":
        return server.run()
    host, port = address(server)
    app: ASGIApp = http_app(server, transport, stateless=stateless, middleware=middleware)
    if os.environ.get("OAUTH_ISSUER"):
        from oauth_guard import require_oauth

        base = (os.environ.get("PUBLIC_URL") or f"http://{host}:{port}").rstrip("/")
        app = require_oauth(app, server.name, base + ("/sse" if transport == "sse" else "/mcp"))
    if stateless:  # every stream is then a call in progress, so SIGTERM should let it finish
        AppStatus.enable_automatic_graceful_drain = False
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=GRACE_SECONDS)


def address(server: MCPServer) -> tuple[str, int]:
    """Where to listen. Only a server that checks its callers may be reached from elsewhere."""
    host, port = os.environ.get("HOST", "127.0.0.1"), os.environ.get("PORT", "8000")
    has_oauth = os.environ.get("OAUTH_ISSUER") or server.settings.auth
    if has_oauth and required_token():
        sys.exit("Unset MCP_TOKEN: this server uses OAuth, and a request has one bearer token.")
    if host not in LOOPBACK and not (has_oauth or required_token()):
        sys.exit(
            f"Refusing to serve on {host}: anyone who can reach it could call these tools. "
            "Set MCP_TOKEN, or leave HOST unset."
        )
    if not (port.isdecimal() and int(port) <= 65535):
        sys.exit(f"PORT must be a number up to 65535, not {port!r}.")
    return host, int(port)


def http_app(
    server: MCPServer,
    transport: str = "streamable-http",
    *,
    stateless: bool = False,
    middleware: Sequence[Middleware] = (),
) -> Starlette:
    """The server as a web application, inside `middleware`, of which the first is outermost."""
    hosts = allowed_hosts()
    if transport == "sse":
        app = server.sse_app(transport_security=hosts)
        directions = (
            "This server speaks the older HTTP+SSE transport: open /sse with an SSE client."
        )
    else:
        app = server.streamable_http_app(transport_security=hosts, stateless_http=stateless)
        directions = "This server speaks streamable HTTP at /mcp."

    def give_directions(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        return refusal(error.status_code, f"{error.detail}. {directions}", error.headers)

    for status in (404, 405):
        app.add_exception_handler(status, give_directions)
    app.add_route(HEALTH, lambda request: PlainTextResponse("ok"))
    app.user_middleware[:0] = [Middleware(Guard, hosts, required_token()), *middleware]
    return app


def allowed_hosts() -> TransportSecuritySettings:
    """Left to itself, the SDK checks Host and Origin only while it listens on loopback."""
    public = os.environ.get("ALLOWED_HOSTS", "").replace(",", " ").split()
    if wrong := [name for name in public if "/" in name or "*" in name]:
        sys.exit(f"ALLOWED_HOSTS takes host names, such as mcp.example.com, not {wrong[0]}")
    names = ["127.0.0.1", "localhost", "[::1]", *public]
    hosts = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def required_token() -> str | None:
    if "MCP_TOKEN" not in os.environ:
        return None
    token = os.environ["MCP_TOKEN"].strip()  # a secret read from a file often ends in a newline
    if len(token) < SHORTEST_TOKEN:
        sys.exit(f"MCP_TOKEN must have {SHORTEST_TOKEN} characters or more, chosen at random.")
    return token


def carries_token(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    # == stops at the first wrong byte, so its timing would tell how much of a guess is right.
    return scheme.lower() == "bearer" and secrets.compare_digest(offered.encode(), token.encode())


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    """MCP clients report the message of a JSON-RPC error. Of any other body they show nothing."""
    error = {"code": INVALID_REQUEST, "message": reason}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


class Guard:
    """Turn away a request with a foreign Host or Origin, or without the token."""

    def __init__(self, app: ASGIApp, hosts: TransportSecuritySettings, token: str | None) -> None:
        self.app, self.hosts, self.token = app, TransportSecurityMiddleware(hosts), token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] != HEALTH
        objection = await self.objection(Request(scope)) if guarded else None
        await (objection or self.app)(scope, receive, send)

    async def objection(self, request: Request) -> Response | None:
        if foreign := await self.hosts.validate_request(request):
            reason = f"{bytes(foreign.body).decode()}: the name is not in ALLOWED_HOSTS."
            return refusal(foreign.status_code, reason)
        if self.token and not carries_token(request, self.token):
            reason = "Unauthorized: send the server's MCP_TOKEN as a bearer token."
            return refusal(401, reason, {"WWW-Authenticate": "Bearer"})
        return None
