"""A real kernel that a test can run cells in, interrupt and kill."""

import re
from contextlib import contextmanager

from jupyter_client.manager import start_new_kernel

MCP_SERVER = """import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("test")

@server.tool()
def say() -> str:
    return {answer}

server.run("streamable-http", port=int(os.environ["PORT"]))
"""


class Kernel:
    def __init__(self, **options):
        self.manager, self.client = start_new_kernel(startup_timeout=120, **options)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run(self, code, on_output=lambda text: None, on_question=None):
        """All that the cell shows, as text. `on_question` gives what to type, or None to wait."""
        shown = []

        def collect(message):
            content = message["content"]
            text = content.get("text") or "\n".join(content.get("traceback", []))
            if text := text or content.get("data", {}).get("text/plain"):
                shown.append(re.sub(r"\x1b\[[\d;]*m", "", text))
                on_output(text)

        def answer(message):
            if (typed := on_question(message["content"])) is not None:
                self.client.input(typed)

        self.client.execute_interactive(
            code, output_hook=collect, stdin_hook=answer, timeout=600, allow_stdin=bool(on_question)
        )
        return "\n".join(shown)


@contextmanager
def lesson_kernel():
    kernel = Kernel()
    try:
        kernel.run("from workbook import *; lesson = setup('00_start_here')")
        yield kernel
    finally:
        kernel.close()
