"""Copy the course out of the wheel, and bring a copy up to date without touching edits.

The copy's marker file lists a hash of each file as it was delivered. A file that still has that
hash is ours to replace. Nothing is ever deleted, so an edited lesson keeps its recordings.
"""

import hashlib
import json
import subprocess
from pathlib import Path

from workbook import course
from workbook.errors import WorkbookError

FORMAT = 1
PACKAGED = Path(__file__).parent.parent / "workbook_course"


def checkout() -> Path | None:
    """The source folder that this package runs from, unless it came from a wheel."""
    folder = Path(__file__).parents[2]
    return folder if _is_checkout(folder) else None


def lay_out(target: Path) -> str:
    if _is_checkout(target):
        return f"The course is in {target}"
    origin = checkout() or PACKAGED
    delivered = _read_marker(target)
    written, kept = 0, []
    try:
        for name in _course_files(origin):
            new, path = (origin / name).read_bytes(), target / name
            found = _hash(path.read_bytes()) if path.exists() else None
            if found in (None, delivered.get(name)) and found != _hash(new):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(new)
                written += 1
            elif found != _hash(new) != delivered.get(name):
                kept.append(name)
            delivered[name] = _hash(new)
        marker = json.dumps({"format": FORMAT, "delivered": delivered}, indent=1)
        (target / course.MARKER).write_text(marker, encoding="utf-8")
    except OSError as error:
        raise WorkbookError(f"Could not lay the course out in {target}: {error}") from error
    lines = [f"The course is in {target} ({written} files written)."]
    return "\n".join([*lines, *(f"Kept your {name}, which has a newer version." for name in kept)])


def original(name: str) -> bytes:
    """A file of the course as it was published."""
    if not (folder := checkout()):
        return (PACKAGED / name).read_bytes()
    try:
        command = ["git", "-C", str(folder), "show", f"HEAD:./{name}"]
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise WorkbookError(f"git could not give the published {name}: {error}") from error


def _is_checkout(folder: Path) -> bool:
    return (folder / course.MARKER).is_file() and (folder / "lib" / "workbook").is_dir()


def _course_files(origin: Path) -> list[str]:
    folders = ("notebooks", "servers", "data", "docs")
    paths = [path.relative_to(origin) for name in folders for path in (origin / name).rglob("*")]
    leftovers = {"__pycache__", ".ipynb_checkpoints"}
    names = [p.as_posix() for p in paths if (origin / p).is_file() and not leftovers & set(p.parts)]
    return sorted(["README.md", *names])


def _read_marker(target: Path) -> dict[str, str]:
    try:
        return dict(json.loads((target / course.MARKER).read_bytes())["delivered"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}  # every file that differs then counts as edited, and is kept


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
