"""The set-up call that opens every lesson."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from workbook import course, versions
from workbook.errors import WorkbookError
from workbook.gateway.choice import use_model
from workbook.traffic import capture, http_tap


@dataclass(frozen=True)
class Lesson:
    course: Path
    folder: Path
    model: str
    """The model name to give to Gemini's clients."""

    def scratch(self, name: str = "workspace") -> Path:
        """An empty folder to experiment in. Asking for it again empties it."""
        folder = self.folder / "scratch" / _plain(name)
        folder.mkdir(parents=True, exist_ok=True)
        for entry in folder.iterdir():  # the folder itself stays: a server may be using it
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        return folder

    def log(self, server: str) -> str:
        """The end of what a server, launched or on stdio, has written to stderr."""
        return course.log_tail(server)


def setup(name: str) -> Lesson:
    """Choose the model, prepare `work/<name>` and start capturing traffic."""
    versions.require_supported_sdks()
    os.environ.update(WORKBOOK_COURSE=str(course.root()), WORKBOOK_LESSON=_plain(name))
    _remove_finished_runs()
    os.environ[capture.FOLDER] = str(course.run_folder())
    http_tap.name_outgoing_connections()
    choice = use_model()

    if "IPython" in sys.modules:
        from workbook import kernel

        kernel.prepare()
    print(f"Model: {choice.summary}\nFiles: work/{name}")
    return Lesson(course.root(), course.lesson_folder(), os.environ["GEMINI_MODEL"])


def _remove_finished_runs() -> None:
    for run in course.lesson_folder(".runs").glob("[0-9]*"):
        if not psutil.pid_exists(int(run.name)):
            shutil.rmtree(run, ignore_errors=True)


def _plain(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise WorkbookError(f"{name!r} cannot name a folder. Use letters, digits, - and _.")
    return name
