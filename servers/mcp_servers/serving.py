"""Run an MCP server on the transport that its command line names. `Settings` has the rest."""

import argparse
import secrets
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from mcp.types import INVALID_REQUEST
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings
from sse_starlette.sse import AppStatus
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

lazy from oauth_guard import protected

LOOPBACK = ("127.0.0.1", "localhost", "::1")
HEALTH = "/health"
GRACE_SECONDS = 8  # Docker and Cloud Run send SIGKILL 10 s after SIGTERM


class Environment(BaseSettings, case_sensitive=True, str_strip_whitespace=True):
    """From the environment. A bad value ends the server, and says what would do."""

    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            sys.exit(f"{name} must be {cls.model_fields[name].description}.")


class Settings(Environment):
    """For HTTP. On stdio they are not read."""

    HOST: str = "127.0.0.1"
    PORT: int = Field(default=8000, ge=0, le=65535, description="a number up to 65535")
    MCP_TOKEN: str | None = Field(
        default=None, min_length=16, description="16 characters or more, random"
    )
    ALLOWED_HOSTS: str = Field(
        default="", pattern="^[^/*]*$", description="host names, with commas"
    )
    OAUTH_ISSUER: str = ""  # in place of MCP_TOKEN: whose tokens are accepted
    OAUTH_SCOPE: str = ""
    PUBLIC_URL: str = ""  # with OAUTH_ISSUER: the address that clients use


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--transport", choices=["stdio", "sse", "streamable-http"], default="stdio")
    return parser


def oauth_options(name: str, transport: str | None = None) -> dict[str, Any]:
    """`token_verifier` and `auth` for the MCPServer of this name, if OAUTH_ISSUER is set.

    `transport` is the command line's, unless you give it.
    """
    if not transport:
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("--transport", nargs="?", default="stdio")
        transport = parser.parse_known_args()[0].transport
    if transport == "stdio" or not (settings := Settings.read()).OAUTH_ISSUER:
        return {}
    base = (settings.PUBLIC_URL or f"http://{settings.HOST}:{settings.PORT}").rstrip("/")
    url = base + ("/sse" if transport == "sse" else "/mcp")
    return protected(settings.OAUTH_ISSUER, url, settings.OAUTH_SCOPE or name)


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
    if Settings.read().OAUTH_ISSUER and not server.settings.auth:
        sys.exit(f"OAUTH_ISSUER is set. Give MCPServer **oauth_options(NAME, {transport!r}).")
    app = http_app(server, transport, stateless=stateless, middleware=middleware)
    if stateless:  # every stream is then a call in progress, so SIGTERM should let it finish
        AppStatus.disable_automatic_graceful_drain()
    uvicorn.run(app, host=host, port=port, timeout_graceful_shutdown=GRACE_SECONDS)


def address(server: MCPServer) -> tuple[str, int]:
    """Where to listen. Only a server that checks its callers may be reached from elsewhere."""
    settings = Settings.read()
    has_oauth = settings.OAUTH_ISSUER or server.settings.auth
    if has_oauth and settings.MCP_TOKEN:
        sys.exit("Unset MCP_TOKEN: this server uses OAuth, and a request has one bearer token.")
    if settings.HOST not in LOOPBACK and not (has_oauth or settings.MCP_TOKEN):
        sys.exit(
            f"Refusing to serve on {settings.HOST}: anyone who can reach it could call these "
            "tools. Set MCP_TOKEN, or leave HOST unset."
        )
    return settings.HOST, settings.PORT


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
    token = Settings.read().MCP_TOKEN
    app.user_middleware[:0] = [Middleware(HostAndTokenCheck, hosts, token), *middleware]
    return app


def allowed_hosts() -> TransportSecuritySettings:
    """Left to itself, the SDK checks Host and Origin only while it listens on loopback."""
    public = Settings.read().ALLOWED_HOSTS.replace(",", " ").split()
    names = ["127.0.0.1", "localhost", "[::1]", *public]
    hosts = [name + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def carries_token(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    # == stops at the first wrong byte, so its timing would tell how much of a guess is right.
    return scheme.lower() == "bearer" and secrets.compare_digest(offered.encode(), token.encode())


def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> Response:
    """MCP clients report the message of a JSON-RPC error. Of any other body they show nothing."""
    error = {"code": INVALID_REQUEST, "message": reason}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status, headers)


class HostAndTokenCheck:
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
