"""A course that is a git clone: upgrade it, and find a lesson as it was published.

git merges by lines, which can leave a notebook that does not open. So here a file that both the
learner and the authors changed stays the learner's, whole, as it does in a laid-out copy.
"""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from workbook.base.keeping import set_aside, write_whole
from workbook.errors import WorkbookError

# git's id of each lesson's notebook. A learner's commits and pushes leave this file as it is.
PUBLISHED = "notebooks/checks/published.json"
UPSTREAM = "@{upstream}"
# For our own commits: a learner may have set no name, and may have hooks or a signing key.
OWN_COMMITS = (
    *("-c", "user.name=workbook upgrade", "-c", "user.email=workbook@localhost"),
    *("-c", "commit.gpgsign=false", "-c", f"core.hooksPath={os.devnull}"),
)


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()


def published(folder: Path, name: str) -> bytes:
    if not (wanted := json.loads((folder / PUBLISHED).read_bytes()).get(name)):
        raise WorkbookError(f"{name} is not one of the published lessons.")
    if (folder / name).is_file() and blob_id(present := (folder / name).read_bytes()) == wanted:
        return present
    try:
        return _git(folder, "cat-file", "blob", wanted)
    except WorkbookError as error:
        raise WorkbookError(f"The published {name} is only in a clone's history. {error}") from None


def upgrade(folder: Path) -> Iterator[str]:
    """Merge the branch that the clone follows. Gives a line for each thing that it kept."""
    if _paths(folder, "diff", "--diff-filter=U") or (folder / ".git" / "MERGE_HEAD").exists():
        raise WorkbookError("A git merge is unfinished here. Commit it, or: git merge --abort")
    _git(folder, "fetch")
    base = _git(folder, "merge-base", "HEAD", UPSTREAM).decode().strip()
    if not (theirs := _paths(folder, "diff", base, UPSTREAM)):
        yield "The course is up to date."
        return
    yield from _clear_the_way(folder, base, theirs)
    edited = sorted(theirs & _paths(folder, "diff", base) & _paths(folder, "diff", UPSTREAM))
    _commit(folder, "Save my work before an upgrade")

    before = _git(folder, "rev-parse", "HEAD").decode().strip()
    merge = ["merge", "--no-commit", "--no-verify-signatures", "--ff", "-Xours", UPSTREAM]
    try:
        _git(folder, *OWN_COMMITS, "-c", "merge.default=binary", *merge)
    except WorkbookError:
        # Only a file that one side deleted is left open, and git leaves the other side's in place.
        if not _paths(folder, "diff", "--diff-filter=U"):
            raise
    # An edited lesson may still need a recording that the authors have dropped.
    for name in _paths(folder, "diff", "--diff-filter=D", before, "--", "data/recordings"):
        _git(folder, "checkout", before, "--", name)
    _commit(folder, "Upgrade the course")
    yield from (f"Kept your {name}, which has a newer version." for name in edited)
    yield f"Upgraded {len(theirs) - len(edited)} files. Restart JupyterLab to use them."


def _clear_the_way(folder: Path, base: str, theirs: set[str]) -> Iterator[str]:
    """Of the files that the authors changed: set aside those that should give way to theirs."""
    tracked = set(os.fsdecode(_git(folder, "ls-files", "-z")).split("\0"))
    in_base = theirs - _paths(folder, "diff", "--diff-filter=A", base, UPSTREAM)
    changed = _paths(folder, "diff", base)
    for name in sorted(theirs):
        path, store = folder / name, folder / "work" / "kept"
        if not path.exists():
            continue
        if name not in tracked:
            kept = set_aside([path], store, "upgrade").relative_to(folder)
            yield f"The course now has a {name} of its own. Yours is kept in {kept}"
        elif name.endswith(".ipynb") and name in changed & in_base:
            delivered = _git(folder, "show", f"{base}:{name}")
            if _cells(path.read_bytes()) == _cells(delivered):
                kept = set_aside([path], store, "upgrade").relative_to(folder)
                write_whole(path, delivered)
                yield f"You had only run {name}, so it is replaced. Your outputs are kept in {kept}"


def _cells(notebook: bytes) -> list[tuple[str, str]] | None:
    try:
        cells = json.loads(notebook)["cells"]
        written = [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    except ValueError, LookupError, TypeError:
        return None
    return [cell for cell in written if cell[1]]  # Shift+Enter in the last cell adds an empty one


def _commit(folder: Path, message: str) -> None:
    if _paths(folder, "diff", "HEAD") or (folder / ".git" / "MERGE_HEAD").exists():
        _git(folder, *OWN_COMMITS, "commit", "--all", "--message", message)


def _paths(folder: Path, command: str, *args: str) -> set[str]:
    names = _git(folder, command, "--name-only", "--no-renames", "-z", *args)
    return set(os.fsdecode(names).split("\0")) - {""}


def _git(folder: Path, *args: str) -> bytes:
    try:
        done = subprocess.run(["git", "-C", str(folder), *args], capture_output=True)
    except OSError as error:
        raise WorkbookError(f"Could not run git: {error.strerror}") from error
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise WorkbookError(f"git said: {said}")
    return done.stdout
