"""An MCP server that runs bash commands in one folder, the workspace.

TERMINAL_WORKSPACE names the folder, and TERMINAL_TIMEOUT the seconds that a command may take.
"""

import os
import sys
from pathlib import Path

from bashkit import Bash
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from serving import command_line, serve

TIMEOUT_SECONDS = float(os.environ.get("TERMINAL_TIMEOUT", "10"))
OUTPUT_CHARACTERS = 10_000

server = MCPServer("terminal")


def workspace() -> Path:
    folder = Path(os.environ["TERMINAL_WORKSPACE"]).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


async def run_contained(command: str) -> tuple[int, str]:
    """Run the command in an embedded bash whose only real folder is the workspace."""
    folder = str(workspace())
    bash = Bash(
        mounts=[{"host_path": folder, "vfs_path": "/workspace", "writable": True}],
        allowed_mount_paths=[folder],
        cwd="/workspace",
        timeout_seconds=TIMEOUT_SECONDS,
    )
    result = await bash.execute(command)
    if "execution timeout" in (result.error or ""):
        raise ToolError(f"Stopped after {TIMEOUT_SECONDS:g} s, the limit in TERMINAL_TIMEOUT.")
    return result.exit_code, result.stdout + result.stderr


@server.tool(structured_output=False)
async def run_command(command: str) -> str:
    """Run a bash command in the workspace folder and return what it prints."""
    exit_code, output = await run_contained(command)
    if len(output) > OUTPUT_CHARACTERS:
        output = output[:OUTPUT_CHARACTERS] + f"\n[Output cut at {OUTPUT_CHARACTERS} characters.]"
    if exit_code != 0:
        raise ToolError(f"Exit code {exit_code}. {output}".strip())
    return output or "The command succeeded and printed nothing."


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    if not os.environ.get("TERMINAL_WORKSPACE"):
        sys.exit("Set TERMINAL_WORKSPACE to the folder in which commands may read and write.")
    serve(server, options.transport)
