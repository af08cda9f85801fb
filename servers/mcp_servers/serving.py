"""Run an MCP server on the transport that its command line names."""

import argparse
import os
import sys

from mcp.server.mcpserver import MCPServer

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--transport", choices=["stdio", "sse", "streamable-http"], default="stdio")
    return parser


def serve(server: MCPServer, transport: str) -> None:
    """Serve on stdio, or over HTTP on HOST and PORT."""
    if transport == "stdio":
        return server.run()
    host, port = os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "8000"))
    if host not in LOOPBACK:
        sys.exit(f"Refusing to serve on {host}: anyone who can reach it could call these tools.")
    if transport == "sse":
        return server.run("sse", host=host, port=port)
    return server.run("streamable-http", host=host, port=port)
