"""Which exercises have been passed, kept in `work/progress.json`."""

import json
import re
import time
from pathlib import Path

from filelock import FileLock

from workbook.base import course
from workbook.base.keeping import write_whole
from workbook.errors import WorkbookError

FORMAT = 1
Passed = dict[str, list[str]]


def record(lesson: str, exercise: str) -> str:
    """Note a pass. Returns what the learner should be told about the file, if anything."""
    with course.writing(), _lock():
        passed, warning = _load()
        passed[lesson] = sorted({*passed.get(lesson, []), exercise})
        _save(passed)
    return warning


def read() -> tuple[Passed, str]:
    with course.writing(), _lock():
        return _load()


def exercises_in(notebook: Path) -> list[str]:
    names = re.findall(r'await check\(\\"(\w+)\\"', notebook.read_text(encoding="utf-8"))
    return list(dict.fromkeys(names))


def _file() -> Path:
    return course.work() / "progress.json"


def _lock() -> FileLock:
    course.work().mkdir(parents=True, exist_ok=True)
    return FileLock(course.work() / ".progress.lock")


def _load() -> tuple[Passed, str]:
    if not _file().exists():
        return {}, ""
    try:
        stored = json.loads(_file().read_bytes())
        if stored["format"] > FORMAT:
            raise WorkbookError("work/progress.json is from a newer workbook. Upgrade this one.")
        if not all(isinstance(name, str) for names in stored["passed"].values() for name in names):
            raise ValueError("an exercise's name is not text")
        return stored["passed"], ""
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        kept = _file().rename(_file().with_name(f"progress.damaged-{time.time_ns()}.json"))
        return {}, (
            f"work/progress.json was damaged ({error}), and is kept as work/{kept.name}. "
            "Your notebooks are untouched: run their checks again to restore your progress."
        )


def _save(passed: Passed) -> None:
    write_whole(_file(), json.dumps({"format": FORMAT, "passed": passed}, indent=2).encode())
