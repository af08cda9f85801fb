"""What one tool call costs: with the wire view recording, and on a held connection."""

import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from uv import find_uv_bin

from benchmarks import report
from workbook import connect, launch, stdio
from workbook.base import course

ECHO = "servers/mcp_servers/echo.py"
CONNECTIONS = 5  # on stdio each is a new process, and processes differ by several percent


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


async def sdk_client(target: Any) -> Client:
    return Client(target)


async def compare(
    route: str, open_ours: Callable[[Any], Awaitable[Any]], recorded: Any, bare: Any
) -> None:
    for size, text, count in [("small", "ping", 300), ("1 MB", "word " * 200_000, 15)]:
        ours, theirs = [], []
        for _ in range(CONNECTIONS):
            async with await open_ours(recorded) as client, Client(bare) as baseline:
                timings = await timed_calls([client, baseline], text, count)
            ours += timings[0]
            theirs += timings[1]
        report(f"a {size} call on {route}, wire view recording", ours, theirs)


async def run() -> None:
    script = str(course.find(ECHO))
    watched = await launch(ECHO, "--transport", "streamable-http", name="watched")
    unwatched = await launch(ECHO, "--transport", "streamable-http", name="bare", watch=False)
    time.sleep(3)  # the standby is importing
    bare_stdio = StdioServerParameters(command=sys.executable, args=[script])
    await compare("stdio", sdk_client, stdio(ECHO), bare_stdio)
    await compare("stdio through `connect`", connect, stdio(ECHO), bare_stdio)
    await compare("HTTP through `connect`", connect, watched, f"{unwatched.url}/mcp")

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
