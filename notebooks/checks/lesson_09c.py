import asyncio
import json
import secrets
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams

from workbook import course, launch
from workbook.checking import exercise, expect, require
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.config import parse_config
from workbook.processes import Server

ARITHMETIC = "servers/mcp_servers/arithmetic.py"
LABELLED = """
import os
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("labelled")
for name, hints in {
    "peek": ToolAnnotations(read_only_hint=True),
    "read_and_burn": ToolAnnotations(read_only_hint=False),
    "append": ToolAnnotations(destructive_hint=False),
    "unlabelled": None,
}.items():
    server.add_tool(lambda: "Done.", name=name, annotations=hints)
server.run("streamable-http", port=int(os.environ["PORT"]))
"""


def _toolset(server: Server, **options: Any) -> McpToolset:
    connection = StreamableHTTPConnectionParams(url=f"{server.url}/mcp", timeout=30)
    return McpToolset(connection_params=connection, **options)


async def _names(toolset: McpToolset) -> list[str]:
    try:
        return [tool.name for tool in await toolset.get_tools()]
    finally:
        await toolset.close()


@exercise(hint="Test entry.transport, and pass url=entry.url, headers=entry.headers.", seconds=90)
async def any_transport(any_connection: Any) -> None:
    token = secrets.token_hex(16)
    headers = {"Authorization": f"Bearer {token}"}

    def entry(**written: Any) -> Any:
        return parse_config(json.dumps({"vault": written}).encode(), "a config").servers["vault"]

    # What is plainly wrong is said here, because ADK would log a screenful about it.
    classes = {"sse": "SseConnectionParams", "http": "StreamableHTTPConnectionParams"}
    for kind, wanted in classes.items():
        made = any_connection(entry(type=kind, url="http://127.0.0.1/", headers=headers))
        expect(f'an entry of type "{kind}" gets the wrong class', type(made).__name__, wanted)
        require(f"the {kind} entry's headers are lost", made.headers, "its headers", made.headers)
    made = any_connection(entry(command="${PYTHON}"))
    expect("a stdio entry gets the wrong class", type(made).__name__, "StdioConnectionParams")

    async def reach(transport: str, path: str) -> None:
        arguments, name = ("add", "--transport", transport), f"vault_{path}"
        server = await launch(ARITHMETIC, *arguments, name=name, env={"MCP_TOKEN": token})
        try:
            made = any_connection(
                entry(type=transport, url=f"{server.url}/{path}", headers=headers)
            )
            names = await _names(McpToolset(connection_params=made))
            expect(f"the tools over {transport} are wrong", names, ["add"])
        finally:
            server.kill()

    await asyncio.gather(reach("sse", "sse"), reach("streamable-http", "mcp"))


@exercise(
    hint="Keep a tool only if it has annotations, and their read_only_hint is True.", seconds=60
)
async def read_only_filter(read_only: Any) -> None:
    script = course.lesson_folder("servers") / "labelled.py"
    script.write_text(LABELLED, encoding="utf-8")
    server = await launch(script)
    try:
        kept = await _names(_toolset(server, tool_filter=read_only))
        expect("the filter keeps the wrong tools", kept, ["peek"])
    finally:
        server.kill()


@exercise(hint="Find each call's response by its id, and read isError from it.", seconds=60)
async def audit_log(audit: Any) -> None:
    server = await launch(ARITHMETIC, "--transport", "streamable-http", name="audited")
    together = [call("divide", a=9, b=0), call("divide", a=9, b=3)]
    try:
        with ScriptedModel(together, call("add", a=3, b=4), "Done.") as double:
            model = Gemini(client=double.client())
            agent = LlmAgent(name="audited", model=model, tools=[_toolset(server)])
            async with InMemoryRunner(agent) as runner:
                events = await runner.run_debug("Go.", quiet=True)
    finally:
        server.kill()
    wanted = [
        ("divide", {"a": 9, "b": 0}, True),
        ("divide", {"a": 9, "b": 3}, False),
        ("add", {"a": 3, "b": 4}, False),
    ]
    expect("the log is wrong", [tuple(row) for row in audit(events)], wanted)
