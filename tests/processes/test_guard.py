"""Whatever a launched server's code does, other sites and other accounts cannot use it."""

import os
import shutil
import signal
import subprocess
import sys

import httpx
import pytest

from workbook import launch
from workbook.processes import ports
from workbook.processes.lifeline import kill_tree

ON_UVICORN = """
import os, uvicorn
from fastapi import FastAPI

app, deeds = FastAPI(), []
app.api_route("/act", methods=["GET", "POST", "DELETE"])(lambda: deeds.append(1))
app.get("/count")(lambda: len(deeds))
uvicorn.run(app, port=int(os.environ["PORT"]))
"""
ON_HTTP_SERVER = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

deeds = []

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        deeds.extend([1] if self.path == "/act" else [])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(len(deeds)).encode())
    do_POST = do_DELETE = do_GET

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
AS_NOBODY = """
import encodings.idna, os, socket, sys
os.setuid(65534)
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
    connection.sendall(b"GET /act HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
    if sys.argv[2] == "waits":
        print(connection.recv(1000).decode())
"""
FOREIGN = {
    "Host": (421, ["elsewhere.example", "localhost.elsewhere.example", "[::1"]),
    "Origin": (403, ["https://elsewhere.example", "null", "http://localhost@elsewhere.example"]),
}
needs_a_second_account = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux, to act as nobody"
)


@pytest.fixture(params=[ON_UVICORN, ON_HTTP_SERVER], ids=["uvicorn", "http.server"])
def careless(request, lesson, tmp_path):
    (script := tmp_path / "careless.py").write_text(request.param)
    return script


def as_nobody(port, manner="waits"):
    command = [sys.executable, "-c", AS_NOBODY, str(port), manner]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


def deeds(port):
    return httpx.get(f"http://127.0.0.1:{port}/count").json()


@pytest.mark.parametrize("watch", [True, False])
async def test_foreign_hosts_and_origins_are_refused_before_the_server_acts(careless, watch):
    server = await launch(careless, watch=watch)
    with httpx.Client(base_url=server.url) as http:
        for header, (status, values) in FOREIGN.items():
            for method, value in zip(("GET", "POST", "DELETE"), values, strict=True):
                reply = http.request(method, "/act", headers={header: value})
                assert reply.status_code == status and "ALLOWED_HOSTS" in reply.text
        assert deeds(server.port) == 0
        http.post("/act", headers={"Host": "localhost:1", "Origin": "http://localhost:6274"})
    assert deeds(server.port) == 1


async def test_names_that_the_learner_gives_are_let_in(careless):
    env = {"ALLOWED_HOSTS": "a.example, b.example:8443", "PUBLIC_URL": "https://c.example/agent"}
    server = await launch(careless, env=env)
    for name in "abcd":
        httpx.get(f"{server.url}/act", headers={"Host": f"{name}.example"})
    assert deeds(server.port) == 3


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (["servers/mcp_servers/echo.py", "--transport", "streamable-http"], "Invalid Origin"),
        (["servers/mcp_servers/users_by_hand"], "Pages from that Origin may not call."),
    ],
)
async def test_a_server_with_its_own_guard_still_gives_its_own_refusal(lesson, program, words):
    server = await launch(*program, env={"USERS_DB": ":memory:"})
    reply = httpx.post(f"{server.url}/mcp", json={}, headers={"Origin": "https://ads.example"})
    assert reply.status_code == 403 and words in reply.text


@needs_a_second_account
async def test_another_account_is_refused_even_if_it_hangs_up_first(careless):
    server = await launch(careless)
    assert "403 Forbidden" in (answer := as_nobody(server.port)) and "WORKBOOK_GUARD" in answer
    os.kill(server.pid, signal.SIGSTOP)  # so that the caller has gone before it is accepted
    as_nobody(server.port, "leaves")
    os.kill(server.pid, signal.SIGCONT)
    assert deeds(server.port) == 0

    await launch(careless, env={"WORKBOOK_GUARD": "off"})
    assert "200 OK" in as_nobody(server.port)


@needs_a_second_account
async def test_workbook_run_guards_its_program_too(careless):
    env = os.environ | {"PORT": str(port := ports.claim())}
    with subprocess.Popen([sys.executable, "-m", "workbook", "run", careless], env=env) as command:
        try:
            while not ports.listening(port):
                with pytest.raises(subprocess.TimeoutExpired):
                    command.wait(0.05)
            assert "403 Forbidden" in as_nobody(port)
            reply = httpx.get(f"http://127.0.0.1:{port}/act", headers={"Host": "x.example"})
            assert (reply.status_code, deeds(port)) == (421, 0)
        finally:
            kill_tree(command.pid)


@pytest.mark.slow
@needs_a_second_account
async def test_nginx_does_not_carry_another_account_in(careless, lesson):
    if not shutil.which("nginx"):
        pytest.skip("needs nginx on PATH")
    server = await launch(careless)
    behind = ["--cafe", server.port, "--arithmetic", server.port]
    nginx = await launch("servers/deploy/replicas/run_nginx.py", lesson.folder, *behind)
    assert "403 Forbidden" in as_nobody(nginx.port)
    assert httpx.get(f"{nginx.url}/act", headers={"Host": "x.example"}).status_code == 421
    assert deeds(nginx.port) == 0
