"""Replace and remove files so that nothing a learner made is lost."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

NAMES_SHOWN = 5


def write_whole(path: Path, content: bytes) -> None:
    """In one step, so that a failed write leaves the earlier file, and a reader never sees half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def set_aside(entries: Sequence[Path], store: Path, label: str) -> Path:
    """Move these files and folders to `store/LABEL-N`, and return it.

    A rerun often leaves what the last run left, so a folder that holds just the same is used again.
    """
    for number in count(1):
        kept = store / f"{label}-{number}"
        if not kept.exists():
            break
        if _holds(kept, entries):
            for entry in entries:
                shutil.rmtree(entry) if _is_folder(entry) else entry.unlink()
            return kept
    kept.mkdir(parents=True)
    for entry in entries:
        shutil.move(entry, kept / entry.name)
    return kept


def listed(entries: Sequence[Path]) -> str:
    names = sorted(entry.name for entry in entries)
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _holds(folder: Path, entries: Sequence[Path]) -> bool:
    if not _is_folder(folder) or set(os.listdir(folder)) != {entry.name for entry in entries}:
        return False
    return all(_same(folder / entry.name, entry) for entry in entries)


def _same(kept: Path, entry: Path) -> bool:
    if kept.is_symlink() or entry.is_symlink():
        return False
    filecmp.clear_cache()  # it trusts sizes and times
    try:
        if entry.is_dir():
            return _holds(kept, list(entry.iterdir()))
        return filecmp.cmp(kept, entry, shallow=False)
    except OSError:
        return False
