"""`workbook doctor`: each fault in the installation, with its repair."""

import platform
import tempfile
from collections.abc import Callable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from workbook import containers
from workbook.base import course, versions
from workbook.errors import WorkbookError
from workbook.gateway.choice import read_choice
lazy from workbook.gateway.local import extra, weights


def packages() -> str:
    if skews := list(versions.skews()):
        raise WorkbookError("\n".join(map(str, skews)))
    return f"All at their pinned versions, on Python {platform.python_version()}."


def files() -> str:
    try:
        course.work().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=course.work()).close()
    except OSError as error:
        raise WorkbookError(f"{error}. Set WORKBOOK_WORK to a folder you can write to.") from error
    return f"{len(course.lessons())} lessons in {course.root()}"


def model() -> str:
    choice = read_choice()
    if choice.kind == "local":
        extra.require()
        if not weights.on_disk(choice.name):
            return f"Not here yet. Fetch it with: workbook model {choice.value}"
    elif choice.kind == "replay" and not any(course.root().glob("data/recordings/*/*.json")):
        raise WorkbookError("data/recordings is empty. Restore it with git, or with workbook lab.")
    return choice.summary


def container_engine() -> str:
    return containers.engine() or (
        "None is running. Only lesson 04 uses one, and it runs without: "
        "install or start Docker or Podman to build its image for real."
    )


def main() -> int:
    checks: list[Callable[[], str]] = [packages, files, model, container_engine]
    table = Table(box=None, show_header=False)
    faults = 0
    for check in checks:
        try:
            verdict, finding = Text("ok", "green"), check()
        except WorkbookError as error:
            verdict, finding = Text("fault", "red"), str(error)
            faults += 1
        table.add_row(verdict, check.__name__.replace("_", " "), Text(finding))
    Console().print(table)
    return 1 if faults else 0
