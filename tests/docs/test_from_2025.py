"""docs/from-2025.md is true of the installed SDKs."""

import re
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

PAGE = (Path(__file__).parents[2] / "docs" / "from-2025.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `(.+?)`.*? \| `(.+?)` \| (.+) \|$", PAGE, re.MULTILINE)
NAMES_THAT_OLD_LINES_USE = """
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.types import AgentCard, Part, Role, TaskState, TaskStatusUpdateEvent
from google.adk.sessions import InMemorySessionService
from google.adk.tools.mcp_tool.mcp_toolset import MCPToolset
from langchain.agents import create_agent
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, Tool

server, sessions, part = MCPServer("x"), InMemorySessionService(), Part(text="x")
tool, result = Tool(name="x", input_schema={}), CallToolResult(content=[])
executor = store = model = tools = url = "x"
"""


def test_every_row_is_read():
    assert len(ROWS) == PAGE.count("\n| `") > 0


@pytest.mark.parametrize(("old", "error", "today"), ROWS, ids=[row[0] for row in ROWS])
def test_the_old_line_fails_as_stated_and_the_new_import_works(old, error, today):
    names = {}
    exec(NAMES_THAT_OLD_LINES_USE, names)
    with pytest.raises((ImportError, AttributeError, TypeError, ValueError)) as raised:
        exec(old, names)
    assert error in f"{raised.typename}: {raised.value}"
    for statement in re.findall(r"`(from \S+ import .+?)`", today):
        exec(statement, {})
