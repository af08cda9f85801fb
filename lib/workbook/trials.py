"""Steps that many checks share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from workbook.checking import require
from workbook.processes.launching import launch


@asynccontextmanager
async def check_server(script: str, *args: str, **env: str) -> AsyncIterator[str]:
    """The URL of a check's own server, which lives as long as the block."""
    server = await launch(script, *args, name="check_server", env=env, watch=False)
    try:
        yield server.url
    finally:
        server.kill()


def text_of(result: Any) -> str:
    """The text blocks of an MCP tool's result."""
    return "\n".join(block.text for block in result.content if block.type == "text")


async def offered(client: Any, name: str) -> Any:
    """The tool of this name. The check stops if the server does not list it."""
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    require("the server lacks a tool", name in tools, f"a tool named {name}", list(tools))
    return tools[name]


async def called(client: Any, tool: str, /, **arguments: Any) -> Any:
    """The result of a call. The check stops if the call fails."""
    result = await client.call_tool(tool, arguments)
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    require(f"{tool}({listed}) failed", not result.is_error, "a result", text_of(result))
    return result
