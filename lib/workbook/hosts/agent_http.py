"""The HTTP client by which agents are reached."""

import ssl
from collections.abc import Mapping
from functools import cache

import httpx

from workbook.base.proxies import is_loopback

Headers = Mapping[str, str]


def client_for(url: str, headers: Headers | None = None) -> httpx.AsyncClient:
    """It has no timeout of its own: a stream's keep-alive comments would reset one for ever."""
    return httpx.AsyncClient(
        headers=headers, timeout=None, verify=_certificates(), trust_env=not is_loopback(url)
    )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # loading them is most of the cost of a new client
