"""Edit a server, run it again, and wait for its first answer."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from typing import Any
from unittest.mock import patch

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

from benchmarks import report
from workbook import launch
from workbook.base import course
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel
from workbook.notebook.cell_servers import server_magic
from workbook.processes import ports
from workbook.processes.launching import launched

ROUNDS = 7
MCP_SERVER = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("edited")

@server.tool()
def edition() -> str:
    return "EDITION"

server.run("streamable-http", port=int(os.environ["PORT"]))
"""
ADK_AGENT = """
import os
import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent

agent = LlmAgent(name="edited", model=os.environ["GEMINI_MODEL"], instruction="EDITION")
port = int(os.environ["PORT"])
uvicorn.run(to_a2a(agent, host="127.0.0.1", port=port), port=port)
"""


def _post(port: int, path: str, method: str, params: Any, headers: dict[str, str]) -> str:
    connection = HTTPConnection("127.0.0.1", port)
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection.request("POST", path, body, kinds | headers)
    return connection.getresponse().read().decode()


def call_tool(port: int) -> str:
    prefix, version = "io.modelcontextprotocol", "2026-07-28"
    meta = {f"{prefix}/protocolVersion": version, f"{prefix}/clientCapabilities": {}}
    headers = {"Mcp-Protocol-Version": version, "Mcp-Method": "tools/call", "Mcp-Name": "edition"}
    return _post(port, "/mcp", "tools/call", {"name": "edition", "_meta": meta}, headers)


def send_message(port: int) -> str:
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Which edition?"}]}
    return _post(port, "/", "SendMessage", {"message": message}, {"A2A-Version": "1.0"})


def cold(program: str, ask: Callable[[int], str]) -> tuple[str, float]:
    script = course.lesson_folder() / "cold.py"
    script.write_text(program, encoding="utf-8")
    return cold_process([str(script)], ask)


def cold_process(command: list[str], ask: Callable[[int], str]) -> tuple[str, float]:
    """A new Python process's first answer, and the seconds until it came."""
    port = ports.claim()
    started = time.perf_counter()
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    env = os.environ | {"PORT": str(port)}
    with subprocess.Popen([sys.executable, *command], env=env, **quiet) as process:
        try:
            while process.poll() is None:
                try:
                    return ask(port), time.perf_counter() - started
                except ConnectionRefusedError:
                    time.sleep(0.003)
        finally:
            process.kill()
            ports.release(port)
    raise RuntimeError("The cold server exited.")


async def by_launch(program: str) -> None:
    script = course.lesson_folder("servers") / "edited.py"
    script.write_text(program, encoding="utf-8")
    await launch(script)


async def by_magic(program: str) -> None:
    InteractiveShell.instance()
    with capture_output():
        server_magic("edited", program)


async def measure(kind: str, template: str, ask: Callable[[int], str], pause: float) -> None:
    timings: dict[str, list[float]] = {"cold": [], "launch": [], "%%server": []}
    await by_launch(template)
    ask(launched["edited"].port)
    for number in range(ROUNDS):
        for way, rerun in {"launch": by_launch, "%%server": by_magic, "cold": None}.items():
            edition = f"edition {number} by {way}"
            program = template.replace("EDITION", edition)
            await asyncio.sleep(pause)
            if rerun:
                started = time.perf_counter()
                await rerun(program)
                answer, seconds = ask(launched["edited"].port), time.perf_counter() - started
            else:
                answer, seconds = cold(program, ask)
            assert edition in answer, answer
            timings[way].append(seconds)
    for way in ("launch", "%%server"):
        report(f"edit {kind}, `{way}`, first answer", timings[way], timings["cold"])


async def run() -> None:
    def repeat_instruction(conversation: Conversation) -> Iterator[Part]:
        yield {"text": conversation["system"]}

    await measure("an MCP server", MCP_SERVER, call_tool, pause=2)
    with ScriptedModel(repeat_instruction) as model, patch.dict(os.environ, model.variables()):
        await measure("an ADK agent", ADK_AGENT, send_message, pause=5)
