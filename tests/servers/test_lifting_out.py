"""What a README says to copy and install is enough, with no `workbook` in the environment."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters
from uv import find_uv_bin

from support.staged_agents import events_of, words
from workbook.base import course
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.agent_chat import AgentChat
from workbook.processes import ports

SERVERS = course.root() / "servers"
LOADED = """
import sys, {0}
from pathlib import Path
files = {{vars(module).get("__file__") or "" for module in list(sys.modules.values())}}
ours = [Path(file) for file in files if file.startswith(tuple(sys.argv[1:]))]
print(sum(file.read_bytes().count(b"\\n") for file in ours))
"""


def lifted(kind, program, folder):
    """The command that runs the program, from a copy and an environment made by its README."""
    lines = (SERVERS / kind / "README.md").read_text(encoding="utf-8").splitlines()
    rows = {cells[1].strip(" `"): cells for line in lines if (cells := line.split("|"))[1:]}
    wanted = [rows[program], *([rows["the frame"]] if "the frame" in rows[program][-3] else [])]
    files, packages = (re.findall(r"`(.+?)`", str([row[n] for row in wanted])) for n in (-3, -2))
    for name in (program, *files):
        copy = shutil.copytree if (SERVERS / kind / name).is_dir() else shutil.copy
        copy(SERVERS / kind / name, folder / name)
    python = folder / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    pins = ["--constraint", course.root() / "requirements.txt"]
    subprocess.run([*uv, "pip", "install", "--python", python, *pins, *packages], check=True)
    assert subprocess.run([python, "-c", "import workbook"], capture_output=True).returncode
    return [str(python), str(folder / program)]


@contextmanager
def serving(command, folder, **variables):
    port = ports.claim()
    env = os.environ | {"PORT": str(port), **variables}
    with subprocess.Popen(command, cwd=folder, env=env) as server:
        try:
            while not ports.listening(port):
                assert server.poll() is None
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            ports.release(port)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "tool", "arguments"),
    [
        ("arithmetic.py", "add", {"a": 40, "b": 2}),
        ("terminal.py", "run_command", {"command": "expr 40 + 2"}),
    ],
)
async def test_an_mcp_server_on_stdio_and_http(tmp_path, program, tool, arguments):
    python, script = lifted("mcp_servers", program, tmp_path)
    env = {"TERMINAL_WORKSPACE": str(tmp_path / "files")}
    with serving([python, script, "--transport", "streamable-http"], tmp_path, **env) as url:
        for target in (f"{url}/mcp", StdioServerParameters(command=python, args=[script], env=env)):
            async with Client(target) as client:
                assert "42" in (await client.call_tool(tool, arguments)).content[0].text


@pytest.mark.slow
async def test_the_hand_written_mcp_server(tmp_path):
    with serving(lifted("mcp_servers", "users_by_hand", tmp_path), tmp_path) as url:
        async with Client(f"{url}/mcp") as client:
            assert len((await client.list_tools()).tools) == 5


def repeat_the_result(conversation):
    yield {"text": str(conversation["turns"][-1])}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "first_call", "text", "answer"),
    [
        ("cafe_agent.py", None, "A small tea", "One small tea"),
        ("time_by_hand.py", None, "The time in Tokyo?", "21:00"),
        ("time_agent.py", call("current_time", timezone="Asia/Tokyo"), "Tokyo?", "21:00"),
        ("langgraph_agent.py", call("read_clock", zone="Asia/Tokyo"), "Tokyo, 24h?", "21:00"),
    ],
)
async def test_an_agent(tmp_path, program, first_call, text, answer):
    command = lifted("a2a_agents", program, tmp_path)
    os.environ.update(FIXED_TIME="2027-01-15T12:00:00Z", GEMINI_MODEL="gemini-scripted")
    with (
        ScriptedModel(first_call, repeat_the_result) as model,
        serving(command, tmp_path, **model.variables()) as url,
    ):
        assert answer in words(await events_of(AgentChat(url), text))


def test_each_folder_has_a_readme_that_names_its_python_files():
    for folder in {path.parent for path in SERVERS.rglob("*.py")}:
        readme = (SERVERS / "deploy" if folder.name == "replicas" else folder) / "README.md"
        text = readme.read_text(encoding="utf-8")
        assert [path.name for path in folder.glob("*.py") if path.name not in text] == []


@pytest.mark.parametrize(("agent", "most"), [("time_agent", 550), ("host_agent", 2168)])
def test_an_agent_loads_little_of_the_course(agent, most):
    command = [sys.executable, "-c", LOADED.format(agent), SERVERS, course.root() / "lib"]
    os.environ["AGENT_REGISTRY"] = "unread.json"
    lines = subprocess.check_output(command, cwd=SERVERS / "a2a_agents")
    assert 100 < int(lines) <= most
