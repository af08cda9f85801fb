"""What one tool call costs: with the wire view recording, and on a held connection."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from uv import find_uv_bin

from benchmarks import report
from workbook import connect, course, launch, stdio

ECHO = "servers/mcp_servers/echo.py"


async def timed_calls(clients: list[Any], text: str, count: int) -> list[list[float]]:
    """The clients take turns, so that a busy moment costs them alike."""
    timings: list[list[float]] = [[] for _ in clients]
    for _ in range(count):
        for client, times in zip(clients, timings, strict=True):
            started = time.perf_counter()
            result = await client.call_tool("echo", {"text": text})
            times.append(time.perf_counter() - started)
            assert result.content[0].text == text
    return timings


async def run() -> None:
    script = str(course.find(ECHO))
    watched = await launch(ECHO, "--transport", "streamable-http", name="watched")
    unwatched = await launch(ECHO, "--transport", "streamable-http", name="bare", watch=False)
    time.sleep(3)  # the standby is importing
    pairs: dict[str, tuple[Any, Any]] = {
        "stdio": (stdio(ECHO), StdioServerParameters(command=sys.executable, args=[script])),
        "HTTP": (watched, f"{unwatched.url}/mcp"),
    }
    for transport, (recorded, bare) in pairs.items():
        async with await connect(recorded) as ours, Client(bare) as theirs:
            for size, text, count in [("small", "ping", 1000), ("1 MB", "word " * 200_000, 30)]:
                timings = await timed_calls([ours, theirs], text, count)
                report(f"a {size} call on {transport}, wire view recording", *timings)

    async with await connect(stdio(ECHO)) as client:
        (held,) = await timed_calls([client], "ping", 200)
    adapters = Path(__file__).with_name("adapters_default.py")
    command = [
        find_uv_bin(),
        "run",
        "--quiet",
        "--no-project",
        str(adapters),
        sys.executable,
        script,
    ]
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    report("a call on a held stdio connection", held, [float(line) for line in printed.split()])
