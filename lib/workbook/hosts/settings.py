"""What MCP and A2A connections decide alike: their limits, and when to go past a proxy."""

import ipaddress
import os
from urllib.parse import urlsplit

from workbook.errors import WorkbookError


def number_setting(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise WorkbookError(f"{name} is {text!r}. Set it to a number above 0.")
    return float(text)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
