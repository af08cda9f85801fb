"""One spare interpreter that has already imported what the last server imported.

Nearly all of a server's start is spent importing its SDK. The spare does that while the learner
edits, and is used only when the result must be the same as from a cold start.
"""

import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from workbook.base import course
from workbook.processes import lifeline

IDLE_SECONDS = 180.0
CHANGES_IMPORTS = re.compile(
    r"environ\[[^\]]*\]\s*=[^=]|environ\s*\|=|del\s+(os\.)?environ"
    r"|environ\.(update|setdefault|pop|clear)|putenv|load_dotenv|sys\.path|chdir"
)


class Job(NamedTuple):
    script: str
    args: list[str]
    name: str
    port: int
    log: str
    watch: bool


class _Spare(NamedTuple):
    process: subprocess.Popen[bytes]
    environment: dict[str, str]
    folder: str
    expiry: threading.Timer


_spare: _Spare | None = None
_notes: dict[subprocess.Popen[bytes], Path] = {}  # the file in which each lists its imports
_lock = threading.RLock()


def run(job: Job, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    process = _take(Path(job.script), environment) or _spawn(environment)
    assert process.stdin
    process.stdin.write(json.dumps(job).encode() + b"\n")
    return process


def prepare_next(like: subprocess.Popen[bytes], environment: dict[str, str]) -> None:
    global _spare
    if os.environ.get("WORKBOOK_STANDBY") == "off":
        return
    with _lock:
        _discard()
        if notes := _notes.get(like):
            process = _spawn(environment, str(notes))
            expiry = threading.Timer(IDLE_SECONDS, _expire, [process])
            expiry.daemon = True
            expiry.start()
            _spare = _Spare(process, environment, os.getcwd(), expiry)


def clear_up() -> None:
    """Release the pipe and the file of each process that has ended."""
    with _lock:
        for process in [process for process in _notes if process.poll() is not None]:
            with suppress(OSError):  # on Windows a spare may have the file open: next time, then
                assert process.stdin
                process.stdin.close()
                _notes[process].unlink(missing_ok=True)
                del _notes[process]


def _spawn(environment: dict[str, str], *notes_to_follow: str) -> subprocess.Popen[bytes]:
    notes = course.run_folder() / f"{uuid4().hex}.imports"
    process = lifeline.spawn(
        "workbook.processes.server_main",
        str(notes),
        *notes_to_follow,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    with _lock:
        _notes[process] = notes
    return process


def _take(script: Path, environment: dict[str, str]) -> subprocess.Popen[bytes] | None:
    global _spare
    with _lock:
        spare = _spare
        # Some SDKs read their settings as they are imported.
        if not spare or (spare.environment, spare.folder) != (environment, os.getcwd()):
            _discard()
            return None
        if spare.process.poll() is not None or _needs_cold_start(script):
            return None
        spare.expiry.cancel()
        _spare = None
        return spare.process


def _needs_cold_start(script: Path) -> bool:
    """Whether the program, or a neighbour that it names, could change what an import does."""
    pending = [script / "__main__.py" if script.is_dir() else script]
    folder = pending[0].parent
    unread = {path.stem: path for path in folder.iterdir() if path != pending[0]}
    while pending:
        text = pending.pop().read_text(encoding="utf-8", errors="replace")
        if CHANGES_IMPORTS.search(text):
            return True
        imports = " ".join(re.findall(r"^\s*(?:from|import)\s.*", text, re.MULTILINE))
        for name in unread.keys() & set(re.findall(r"\w+", imports)):
            path = unread.pop(name)
            pending += [path] if path.suffix == ".py" else path.rglob("*.py")
    return False


def _expire(process: subprocess.Popen[bytes]) -> None:
    with _lock:
        if _spare and _spare.process is process:
            _discard()


def _discard() -> None:
    global _spare
    if _spare:
        _spare.expiry.cancel()
        with suppress(OSError), _spare.process:
            _spare.process.kill()
    _spare = None
    clear_up()
