"""Offer a streamable HTTP server on stdio, for a host that can only start programs.

python bridge.py http://127.0.0.1:8000/mcp

If MCP_TOKEN is set, it goes to that server as a bearer token.
"""

import argparse
import os

from fastmcp import FastMCP
from fastmcp.client.transports import StreamableHttpTransport
from fastmcp.server import create_proxy


def bridge(url: str, token: str | None) -> FastMCP:
    remote = StreamableHttpTransport(url, auth=token)
    # Left to its default, the proxy reports a server that is down as one that has no tools.
    return create_proxy(remote, name="bridge", provider_error_strategy="raise")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    url = parser.parse_args().url
    if not url.startswith(("http://", "https://")):
        parser.error(f"{url!r} is not a URL such as http://127.0.0.1:8000/mcp")
    token = os.environ.get("MCP_TOKEN", "").strip() or None
    bridge(url, token).run(show_banner=False)  # the banner also checks online for updates
