"""How agents are reached: the HTTP client, and the limits that the environment can change."""

import ssl
from collections.abc import Mapping
from functools import cache

import httpx

from workbook.hosts.settings import number_setting
from workbook.proxies import is_loopback

CARD_TIMEOUT = "WORKBOOK_CARD_TIMEOUT"
AGENT_TIMEOUT = "WORKBOOK_AGENT_TIMEOUT"
MAX_DEPTH = "WORKBOOK_MAX_DEPTH"
DEFAULTS = {CARD_TIMEOUT: 10, AGENT_TIMEOUT: 300, MAX_DEPTH: 4}

Headers = Mapping[str, str]


def limit(name: str) -> float:
    return number_setting(name, DEFAULTS[name])


def client_for(url: str, headers: Headers | None = None) -> httpx.AsyncClient:
    """It has no timeout of its own: a stream's keep-alive comments would reset one for ever."""
    return httpx.AsyncClient(
        headers=headers, timeout=None, verify=_certificates(), trust_env=not is_loopback(url)
    )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # loading them is most of the cost of a new client
