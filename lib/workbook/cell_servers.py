"""`%%server NAME`: the cell is the server."""

import argparse
import shlex
import traceback
from pathlib import Path
from typing import Any, NoReturn

from IPython import get_ipython
from IPython.display import display

from workbook import course, processes
from workbook.display import note
from workbook.errors import WorkbookError

USAGE = "%%server NAME [--stdio] [--env KEY=VALUE]..."

_recipes: dict[Path, Any] = {}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WorkbookError(f"{message}. The first line should read: {USAGE}")


def server_magic(line: str, cell: str) -> None:
    """Save the cell as a program, start it, and keep it in the variable NAME."""
    name, on_stdio, env = _parse(line)
    # The suffix keeps a server called `calendar` from hiding the module of that name.
    script = course.lesson_folder("servers") / f"{name}_server.py"
    program = f"# %%server {name}\n{cell}"  # line numbers match the cell's
    script.write_text(program, encoding="utf-8")
    try:
        compile(program, script, "exec")
    except SyntaxError as error:
        where = "".join(traceback.format_exception_only(error))
        raise WorkbookError(f"{where}Correct that line and run the cell again.") from None

    shell: Any = get_ipython()
    if on_stdio:
        from workbook.stdio_servers import stdio  # it loads the SDK

        recipe = stdio(script, name=name, env=env)
        shell.user_ns[name] = kept = _recipes.setdefault(script, recipe)
        kept.env = recipe.env  # in place, so that a held connection restarts with it
        display(note(f"Saved. Give `{name}` to a client, and the client will start it."))
    else:
        shell.user_ns[name] = processes.start(script, name=name, env=env)
        display(shell.user_ns[name])


def _parse(line: str) -> tuple[str, bool, dict[str, str]]:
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
