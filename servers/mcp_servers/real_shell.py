"""Run a command in this machine's own bash, within limits of time and output.

The limits catch accidents. They are no boundary: the command can do all that this user can.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import psutil
from mcp.client.stdio import get_default_environment


async def run(command: str, folder: Path, seconds: float, kept_bytes: int) -> tuple[int, str]:
    """The exit code and the start of the output. Raises TimeoutError after `seconds`."""
    output = b""
    async with await anyio.open_process(
        ["bash", "-c", command],
        cwd=folder,
        env=get_default_environment(),  # PATH, HOME and the like: no tokens or keys
        stdin=subprocess.DEVNULL,  # on stdio, this server's own input is the protocol
        stderr=subprocess.STDOUT,
        start_new_session=True,  # a process group of its own, to be ended as one
    ) as shell:
        assert shell.stdout
        try:
            with anyio.fail_after(seconds):
                async for chunk in shell.stdout:
                    output += chunk[: kept_bytes - len(output)]
                return await shell.wait(), output.decode(errors="replace")
        finally:
            end_tree(shell.pid, still_running=shell.returncode is None)


def end_tree(pid: int, still_running: bool) -> None:
    """Descent finds the children that left the group, and the group those whose parent is gone."""
    family = []
    if still_running:
        with suppress(psutil.Error):
            family = [shell := psutil.Process(pid), *shell.children(recursive=True)]
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
