# /// script
# dependencies = ["langchain-mcp-adapters==0.3.2"]
# ///
"""Print the seconds that each of seven echo calls takes through the adapters' default client."""

import asyncio
import sys
import time

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(command: str, *args: str) -> None:
    server = {"transport": "stdio", "command": command, "args": list(args)}
    (echo,) = await MultiServerMCPClient({"echo": server}).get_tools()
    for _ in range(7):
        started = time.perf_counter()
        assert "ping" in str(await echo.ainvoke({"text": "ping"}))
        print(time.perf_counter() - started)


asyncio.run(main(*sys.argv[1:]))
