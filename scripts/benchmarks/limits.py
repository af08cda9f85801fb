"""What must stay quick with no baseline: the import, a huge wire log, a huge list of tools."""

import json
import subprocess
import sys
import time
from collections.abc import Callable

from benchmarks import report
from workbook import connect, stdio, wire
from workbook.base import course
from workbook.traffic import view

MANY_TOOLS = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("many")
for number in range(1000):
    server.add_tool(lambda text: text, name=f"tool_{number}", description="Repeat the text.")
server.run()
"""


def repeat(job: Callable[[], object], times: int = 5) -> list[float]:
    timings = []
    for _ in range(times):
        started = time.perf_counter()
        job()
        timings.append(time.perf_counter() - started)
    return timings


def python(*args: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *args], check=True, capture_output=True)


async def run() -> None:
    report("`import workbook`, with Python's own start", repeat(python("-c", "import workbook")))
    report("the same, and `setup`", repeat(python("-c", "import workbook; workbook.setup('x')")))

    async with await connect(stdio("servers/mcp_servers/echo.py")) as client:
        await client.call_tool("echo", {"text": "x" * 10_000_000})
        report("draw a call of 10 MB each way", repeat(lambda: wire()._repr_html_()))
        view.mark()
        for _ in range(5000):
            await client.call_tool("echo", {"text": "ping"})
        report(f"draw {len(wire()):,} messages", repeat(lambda: wire()._repr_html_()))

    script, config = course.lesson_folder() / "many.py", course.lesson_folder() / "many.json"
    script.write_text(MANY_TOOLS, encoding="utf-8")
    entry = {"command": sys.executable, "args": [str(script)]}
    config.write_text(json.dumps({"mcpServers": {"many": entry}}), encoding="utf-8")
    report(
        "`workbook tools`, 1,000 tools", repeat(python("-m", "workbook", "tools", str(config)), 3)
    )
