"""How agents are reached: the HTTP client, and the limits that the environment can change."""

import ipaddress
import os
import ssl
from collections.abc import Mapping
from functools import cache

import httpx

from workbook.errors import WorkbookError

CARD_TIMEOUT = "WORKBOOK_CARD_TIMEOUT"
AGENT_TIMEOUT = "WORKBOOK_AGENT_TIMEOUT"
MAX_DEPTH = "WORKBOOK_MAX_DEPTH"
DEFAULTS = {CARD_TIMEOUT: 10, AGENT_TIMEOUT: 300, MAX_DEPTH: 4}

Headers = Mapping[str, str]


def limit(name: str, default: float | None = None) -> float:
    text = os.environ.get(name) or str(default or DEFAULTS[name])
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise WorkbookError(f"{name} is {text!r}. Set it to a number above 0.")
    return float(text)


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def client_for(url: str, headers: Headers | None = None) -> httpx.AsyncClient:
    """It has no timeout of its own: a stream's keep-alive comments would reset one for ever."""
    return httpx.AsyncClient(
        headers=headers, timeout=None, verify=_certificates(), trust_env=not is_loopback(url)
    )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # loading them is most of the cost of a new client
