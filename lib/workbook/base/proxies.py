"""Loopback never goes through a proxy, and everything else still does."""

import ipaddress
import os
import sys
from collections.abc import Mapping
from urllib.parse import urlsplit

SCHEMES = ("http", "https", "all")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
USABLE = ("http", "https", "socks5", "socks5h")  # with any other, httpx makes no client at all


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def configured(settings: Mapping[str, str]) -> dict[str, str]:
    """The proxy for each scheme: from these variables, or else from the system's settings."""
    found = {scheme: url for scheme in SCHEMES if (url := _setting(settings, scheme))}
    found = found or {scheme: url for scheme, url in _system().items() if scheme in SCHEMES}
    return {scheme: _spelled_out(url) for scheme, url in found.items()}


def unusable(settings: Mapping[str, str]) -> list[str]:
    found = configured(settings)
    return [scheme for scheme, url in found.items() if url.partition("://")[0] not in USABLE]


def variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Python ignores the system's proxies once NO_PROXY is set, so they are named here too."""
    values = configured(settings) | dict.fromkeys(unusable(settings), "")
    direct = [host.strip() for host in _setting(settings, "no").split(",") if host.strip()]
    values["no"] = "*" if "*" in direct else ",".join(dict.fromkeys([*direct, *LOOPBACK]))
    names = {f"{scheme}_proxy".upper(): value for scheme, value in values.items()}
    # Windows has one variable for both spellings.
    return names if os.name == "nt" else names | {n.lower(): value for n, value in names.items()}


def for_child(own: Mapping[str, str]) -> dict[str, str]:
    """For a stdio server with these variables. It is not told a proxy's password."""
    ours = {
        f"{scheme}_proxy": url
        for scheme in (*SCHEMES, "no")
        if "@" not in (url := _setting(os.environ, scheme)) and not _setting(own, scheme)
    }
    settings = ours | dict(own)
    return variables(settings) if configured(settings) else {}


def _setting(settings: Mapping[str, str], scheme: str) -> str:
    return settings.get(f"{scheme}_proxy") or settings.get(f"{scheme}_proxy".upper(), "")


def _spelled_out(url: str) -> str:
    """GNOME writes socks:// for version 5."""
    return url.replace("socks://", "socks5://", 1) if "://" in url else f"http://{url}"


def _system() -> dict[str, str]:
    reader = {"win32": "getproxies_registry", "darwin": "getproxies_macosx_sysconf"}
    if sys.platform not in reader:
        return {}
    import urllib.request

    found: dict[str, str] = getattr(urllib.request, reader[sys.platform])()
    return found
