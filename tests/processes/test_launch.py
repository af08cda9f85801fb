import asyncio
import json
import os
import socket
import threading
from pathlib import Path

import httpx
import psutil
import pytest

from workbook import WorkbookError, connect, launch, stdio
from workbook.base import course
from workbook.processes import standby
from workbook.processes.launching import launched

REPORTER = """
import json, os, sys
WARM = "wave" in sys.modules
import wave, neighbour
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        facts = [WARM, os.getenv("COLOUR"), os.getcwd(), sys.argv[1:], neighbour.WORD, __name__]
        self.wfile.write(json.dumps(facts).encode())

HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.fixture
def script(lesson, tmp_path):
    (tmp_path / "neighbour.py").write_text("WORD = 'one'")
    (tmp_path / "reporter.py").write_text(REPORTER)
    yield tmp_path / "reporter.py"
    standby._discard()


def facts(server):
    return json.loads(httpx.get(server.url).text)


async def standby_is_ready():
    notes = standby._notes[standby._spare.process]
    async with asyncio.timeout(60):
        while not os.path.exists(notes) or "\nwave\n" not in Path(notes).read_text():
            await asyncio.sleep(0.02)


async def test_twenty_launches_leave_one_server_at_one_url(script):
    servers = [((server := await launch(script)).url, server.pid) for _ in range(20)]
    assert len({url for url, _ in servers}) == 1
    assert [pid for _, pid in servers if psutil.pid_exists(pid)] == [server.pid]
    await server.stop()
    assert not psutil.pid_exists(server.pid)


async def test_reruns_hold_no_more_threads_descriptors_or_files(script):
    async def held_after(reruns):
        for _ in range(reruns):
            await launch(script)
        timers = sum(isinstance(each, threading.Timer) for each in threading.enumerate())
        process = psutil.Process()
        descriptors = process.num_handles() if os.name == "nt" else process.num_fds()
        return timers, descriptors, len(list(course.run_folder().glob("*.imports")))

    del os.environ["WORKBOOK_STANDBY"]
    few, many = await held_after(2), await held_after(12)
    assert all(later <= earlier + 2 for earlier, later in zip(few, many, strict=True)), (few, many)


async def test_a_quick_start_sees_what_a_cold_one_would(script, monkeypatch, tmp_path):
    del os.environ["WORKBOOK_STANDBY"]
    here = os.getcwd()
    assert facts(await launch(script)) == [False, None, here, [], "one", "__main__"]

    await standby_is_ready()
    script.with_name("neighbour.py").write_text("WORD = 'two'")  # same size, maybe same second
    assert facts(await launch(script, "-x")) == [True, None, here, ["-x"], "two", "__main__"]

    await standby_is_ready()
    os.environ["COLOUR"] = "red"
    assert facts(await launch(script))[:2] == [False, "red"]

    await standby_is_ready()
    monkeypatch.chdir(tmp_path)
    assert facts(await launch(script))[:3] == [False, "red", os.getcwd()]

    await standby_is_ready()
    script.with_name("neighbour.py").write_text("import os; WORD = os.environ['COLOUR'] = 'blue'")
    assert facts(await launch(script))[:2] == [False, "blue"]


async def test_an_idle_standby_ends(script, monkeypatch):
    del os.environ["WORKBOOK_STANDBY"]
    monkeypatch.setattr(standby, "IDLE_SECONDS", 0.5)
    await launch(script)
    assert standby._spare.process.wait(30) is not None


async def test_a_stranger_on_the_old_port_is_left_alone(script):
    server = await launch(script)
    await server.stop()
    with socket.create_server(("127.0.0.1", server.port)) as stranger:
        await launch(script)
        assert server.port != stranger.getsockname()[1]
        assert facts(server)[4] == "one"


async def test_a_server_that_never_listens_is_stopped(script):
    script.write_text("import time; time.sleep(1000)")
    with pytest.raises(WorkbookError, match=r"did not listen.*PORT"):
        await launch(script, timeout=0.5)
    assert not launched["reporter"].running


async def test_a_stdio_server_that_crashes_or_is_silent_says_why(script):
    script.write_text("import no_such_module")
    with pytest.raises(WorkbookError, match="No module named 'no_such_module'"):
        await connect(stdio(script))
    script.write_text("import time; time.sleep(1000)")
    with pytest.raises(WorkbookError, match="no answer in 0.3 s"):
        await connect(stdio(script), timeout=0.3)


async def test_a_connection_that_nothing_refers_to_ends_its_server(lesson):
    before = set(psutil.Process().children(recursive=True))
    client = await connect(stdio("servers/mcp_servers/echo.py"))
    started = set(psutil.Process().children(recursive=True)) - before
    del client
    assert started
    async with asyncio.timeout(60):
        while any(process.is_running() for process in started):
            await asyncio.sleep(0.05)
