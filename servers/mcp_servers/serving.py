"""Run an MCP server on the transport that its command line names.

Over HTTP, the environment says how:

HOST, PORT      where to listen: 127.0.0.1 and 8000 unless set
MCP_TOKEN       a bearer token that every request must carry, except GET /health
ALLOWED_HOSTS   the names, besides loopback's, by which clients reach it, with commas between
"""

import argparse
import os
import secrets
import sys
from collections.abc import Sequence

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import JSONResponse, PlainTextResponse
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
    app = http_app(server, transport, stateless=stateless, middleware=middleware)
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=GRACE_SECONDS)


def address(server: MCPServer) -> tuple[str, int]:
    """Where to listen. Only a server that checks its callers may be reached from elsewhere."""
    host, port = os.environ.get("HOST", "127.0.0.1"), os.environ.get("PORT", "8000")
    if host not in LOOPBACK and not (os.environ.get("MCP_TOKEN") or server.settings.auth):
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
    if transport == "sse":
        app = server.sse_app(transport_security=allowed_hosts())
    else:
        app = server.streamable_http_app(
            transport_security=allowed_hosts(), stateless_http=stateless
        )
    app.add_route(HEALTH, lambda request: PlainTextResponse("ok"))
    app.user_middleware[:0] = middleware
    if (token := os.environ.get("MCP_TOKEN")) is not None:
        if len(token := token.strip()) < SHORTEST_TOKEN:
            sys.exit(f"MCP_TOKEN must have {SHORTEST_TOKEN} characters or more, chosen at random.")
        app.add_middleware(RequireToken, token)
    return app


def allowed_hosts() -> TransportSecuritySettings:
    """Left to itself, the SDK checks Host and Origin only while it listens on loopback."""
    public = os.environ.get("ALLOWED_HOSTS", "").replace(",", " ").split()
    if urls := [name for name in public if "/" in name]:
        sys.exit(f"ALLOWED_HOSTS takes host names, such as mcp.example.com, not {urls[0]}.")
    names = ["127.0.0.1", "localhost", "[::1]", *public]
    hosts = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


class RequireToken:
    """Answer 401 to any request, but the health check, that lacks the bearer token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == HEALTH or self.admits(scope):
            return await self.app(scope, receive, send)
        error = {"code": -32600, "message": "Unauthorized: send MCP_TOKEN as a bearer token"}
        body = {"jsonrpc": "2.0", "id": None, "error": error}
        await JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def admits(self, scope: Scope) -> bool:
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        # == stops at the first wrong byte, so its timing would tell how much of a guess is right.
        return scheme.lower() == "bearer" and secrets.compare_digest(offered.encode(), self.token)
