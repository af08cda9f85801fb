"""`%%server NAME`: the cell is the server."""

import argparse
import os
import re
import shlex
import traceback
import zlib
from pathlib import Path
from typing import Any, NoReturn

from IPython import get_ipython
from IPython.display import display

from workbook.base import course
from workbook.base.keeping import write_whole
from workbook.base.output import keep, note
from workbook.errors import WorkbookError
from workbook.processes import launching
from workbook.processes.stdio_servers import stdio
from workbook.traffic import capture

USAGE = "%%server NAME [--stdio] [--env KEY=VALUE]..."

_recipes: dict[Path, Any] = {}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WorkbookError(f"{message}. The first line should read: {USAGE}")


def server_magic(line: str, cell: str) -> None:
    """Save the cell as a program, start it, and keep it in the variable NAME."""
    if capture.FOLDER not in os.environ:
        raise WorkbookError("No lesson is set up yet. First run the notebook's first cell.")
    # First, so that the old code cannot go on answering for a cell that fails.
    for word in line.split():
        if old := launching.launched.get(word):
            old.kill()
            break
    name, on_stdio, env = _parse(line)
    # The suffix keeps a server called `calendar` from hiding the module of that name.
    script = course.lesson_folder("servers") / f"{name}_server.py"
    program = _save(script, name, cell)
    try:
        compile(program, script, "exec")
    except SyntaxError as error:
        where = "".join(traceback.format_exception_only(error))
        raise WorkbookError(f"{where}Correct that line and run the cell again.") from None

    shell: Any = get_ipython()
    if on_stdio:
        recipe = stdio(script, name=name, env=env)
        shell.user_ns[name] = kept = _recipes.setdefault(script, recipe)
        kept.env = recipe.env  # in place, so that a held connection restarts with it
        display(note(f"Saved. Give `{name}` to a client, and the client will start it."))
    else:
        shell.user_ns[name] = launching.launch_and_wait(script, name=name, env=env)
        display(shell.user_ns[name])


def _save(script: Path, name: str, cell: str) -> bytes:
    """The first line makes line numbers match the cell's. Its checksum reveals a later edit."""

    def heading(body: bytes) -> bytes:
        return f"# %%server {name} (checksum {zlib.crc32(body):08x})\n".encode()

    body = cell.encode()
    with course.writing():
        if script.exists():
            old = script.read_bytes()
            old_body = old.partition(b"\n")[2]
            if old != heading(old_body) + old_body and old_body != body:
                keep([script], name, "This cell's file had been changed.")
        write_whole(script, heading(body) + body)
    return heading(body) + body


def _parse(line: str) -> tuple[str, bool, dict[str, str]]:
    shell: Any = get_ipython()
    # IPython leaves the braces as they were if it cannot fill them in.
    for unknown in re.findall(r"\{([A-Za-z_]\w*)[.}]", line):
        if unknown not in shell.user_ns:
            raise NameError(f"name {unknown!r} is not defined", name=unknown)
    parser = _Parser(add_help=False)
    parser.add_argument("name")
    parser.add_argument("--stdio", action="store_true")
    parser.add_argument("--env", action="append", default=[])
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash is part of a Windows path
    options = parser.parse_args(list(words))
    if not options.name.isidentifier():
        parser.error(f"{options.name!r} is not a Python variable name")
    if not all("=" in setting for setting in options.env):
        parser.error("--env takes KEY=VALUE")
    return options.name, options.stdio, dict(setting.split("=", 1) for setting in options.env)
