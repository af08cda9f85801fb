"""Where the course is, and where its runs write."""

import os
import re
import sys
from pathlib import Path

from workbook.errors import WorkbookError

MARKER = ".course"


def marked_folder(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / MARKER).is_file()), None)


def root() -> Path:
    if chosen := os.environ.get("WORKBOOK_COURSE"):
        return Path(chosen)
    if found := marked_folder(Path.cwd()) or marked_folder(Path(__file__).parent):
        return found
    raise WorkbookError(
        "There is no course in this folder or above it. "
        "Change to the course's folder, or lay one out with: workbook lab DIR"
    )


def work() -> Path:
    return Path(os.environ.get("WORKBOOK_WORK") or root() / "work")


def lesson_name() -> str:
    return os.environ.get("WORKBOOK_LESSON", "command_line")


def lesson_folder(*inside: str) -> Path:
    folder = work().joinpath(lesson_name(), *inside)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_folder() -> Path:
    """For this process's passing files, so that two kernels on one lesson do not meet."""
    return lesson_folder(".runs", str(os.getpid()))


def log_file(server: str) -> Path:
    return lesson_folder("logs") / (re.sub(r"[^\w.-]", "_", server) + ".log")


def log_tail(server: str, lines: int = 200) -> str:
    """The end of what a server has printed."""
    with log_file(server).open("a+b") as log:
        log.seek(max(0, log.tell() - 400 * lines))
        text = log.read().decode(errors="replace")
    # The MCP SDK logs through rich, which pads each line and indents it past a 29-column gutter.
    tail = (line.rstrip().removeprefix(" " * 29) for line in text.splitlines()[-lines:])
    return shorten("\n".join(tail))


def find(path: str | Path) -> Path:
    """An existing file or folder, given from the current folder or from the course's root."""
    for candidate in (Path(path), root() / path):
        if candidate.exists():
            return candidate.absolute()
    raise WorkbookError(f"{path} does not exist. Give its path from the course's root folder.")


def lessons() -> list[Path]:
    notebooks = (root() / "notebooks").glob("*.ipynb")
    return sorted(path for path in notebooks if re.fullmatch(r"\d\d[a-z]?_\w+", path.stem))


def shorten(text: str) -> str:
    """Replace this machine's folders with short names that are the same for everyone."""
    names = {
        sys.executable: "…/python",
        sys.prefix: "…",
        sys.base_prefix: "…",
        str(work()): "…/work",
        str(root()): "…",
    }
    for path in sorted(names, key=len, reverse=True):
        for spelling in (path, path.replace("\\", "\\\\")):  # JSON doubles Windows's separators
            text = re.sub(rf"(?<![\w.-]){re.escape(spelling)}(?![\w-])", names[path], text)
    return text
