"""Put an MCP server behind OAuth.

OAUTH_ISSUER names the authorization server whose tokens are accepted. OAUTH_SCOPE is the scope
that a token needs, and defaults to the server's name.
"""

import asyncio
import logging
import os
import sys

import httpx2
import jwt
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from pydantic import AnyHttpUrl, ConfigDict, TypeAdapter
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

# Clients compare issuers as text, so no slash may be added.
EXACT_URL = TypeAdapter(AnyHttpUrl, config=ConfigDict(url_preserve_empty_path=True))


class JwtVerifier:
    """Accepts a token that this issuer signed, for this audience, and that has not expired."""

    def __init__(self, issuer: str, audience: str) -> None:
        self.issuer, self.audience = issuer, audience
        self.keys = jwt.PyJWKClient(keys_url(issuer), timeout=10, cooldown_duration=1)

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            key = await asyncio.to_thread(self.keys.get_signing_key_from_jwt, token)
            claims = jwt.decode(
                token,
                key,
                algorithms=["ES256", "RS256"],
                issuer=self.issuer,
                audience=self.audience,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWTError as error:
            logging.warning("Refused a token: %s", type(error).__name__)
            return None
        return AccessToken(
            token=token,
            subject=claims["sub"],
            scopes=claims.get("scope", "").split(),
            client_id=claims.get("client_id", ""),
            claims=claims,
        )


def keys_url(issuer: str) -> str:
    url = f"{issuer.rstrip('/')}/.well-known/oauth-authorization-server"
    try:
        return str(httpx2.get(url, timeout=30).raise_for_status().json()["jwks_uri"])
    except (httpx2.HTTPError, ValueError, KeyError) as error:
        sys.exit(f"OAUTH_ISSUER names no authorization server: {url} gave {error!r}")


def require_oauth(app: ASGIApp, name: str, url: str) -> ASGIApp:
    """Refuse every request that has no token for `url`, except for /health and the metadata."""
    issuer, needed = os.environ["OAUTH_ISSUER"], [os.environ.get("OAUTH_SCOPE") or name]
    backend = BearerAuthBackend(JwtVerifier(issuer, audience=url))
    resource = EXACT_URL.validate_python(url)
    refusing = RequireAuthMiddleware(
        app, needed, build_resource_metadata_url(resource), scopes_supported=needed
    )
    public = create_protected_resource_routes(resource, [EXACT_URL.validate_python(issuer)], needed)
    router = Router(
        [*public, Route("/health", app, methods=["GET"])],
        redirect_slashes=False,
        default=AuthenticationMiddleware(AuthContextMiddleware(refusing), backend),
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if scope["type"] == "lifespan" else router)(scope, receive, send)

    return guarded
