import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp.server.mcpserver import MCPServer

from workbook.checking import exercise, expect, require
from workbook.hosts.config import parse_config
from workbook.hosts.servers import ServerPool

PATIENCE_SECONDS = 3


@exercise(
    hint='Copy the echo entry, change the script, and make "multiply" a second item of args.',
    seconds=60,
)
async def add_a_server(config: Any) -> None:
    loaded = parse_config(json.dumps(config).encode(), "my_config")
    expect("the config's servers are wrong", sorted(loaded.servers), ["echo", "sums"])
    async with ServerPool(loaded) as pool:
        expect("a server did not start", pool.failures, {})
        expect("the tools are wrong", sorted(pool.tools), ["echo", "multiply"])
        said = (await pool.call("multiply", {"a": 12, "b": 12})).text
        require("multiply(12, 12) is wrong", "144" in said, "144", said)
    shown = loaded.servers["sums"].shown
    portable = all(json.dumps(config).count(blank) >= 2 for blank in ("${PYTHON}", "${COURSE}"))
    require("the entry works only on this computer", portable, "${PYTHON} and ${COURSE}", shown)


@exercise(hint="Rename only the tools whose name occurs more than once, then make the name legal.")
async def clashing_names(routes: Any) -> None:
    offered = {
        "wiki": ["search", "edit"],
        "team mail": ["search", "send"],
        "café.io/menu": ["order", "search"],
    }
    found = routes(offered)
    pairs = sorted((server, tool) for server, tools in offered.items() for tool in tools)
    expect("some tools cannot be reached", sorted(map(tuple, found.values())), pairs)
    for name, (server, tool) in found.items():
        legal = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
        require("a name is not legal", legal, "only ASCII letters, digits, _ and -", name)
        if tool != "search":
            expect("a tool with no clash was renamed", name, tool)
        else:
            telling = tool in name and server[:3] in name
            require("a model could not tell which this is", telling, f"{server} and {tool}", name)


@exercise(hint="Start every tool_names(...) in one asyncio.gather, with return_exceptions=True.")
async def survey_together(survey: Any) -> None:
    everyone = asyncio.Barrier(3)

    def server(tool: str | None) -> MCPServer:
        @asynccontextmanager
        async def start(_: MCPServer) -> AsyncIterator[None]:
            try:
                await asyncio.wait_for(everyone.wait(), PATIENCE_SECONDS)
            except (TimeoutError, asyncio.BrokenBarrierError):
                await everyone.abort()
            if not tool:
                raise ConnectionError("This server is broken on purpose.")
            yield

        made = MCPServer(lifespan=start)
        made.add_tool(lambda: "Done.", name=tool or "unreachable")
        return made

    await survey({"first": server("a"), "second": server("b"), "third": server("c")})
    require("the servers were not asked together", not everyone.broken, "all at once", "in turn")
    found = await survey({"maps": server("route"), "mail": server(None), "wiki": server("edit")})
    wanted = {"maps": ["route"], "mail": "failed", "wiki": ["edit"]}
    expect("the survey is wrong", found, wanted, 'Put "failed" in the place of each exception.')
