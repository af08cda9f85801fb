"""The course's `.env`. No error quotes a line of it, because the line may hold a key."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values, set_key
from dotenv.parser import parse_stream

from workbook.base import course
from workbook.errors import WorkbookError


def path() -> Path:
    return course.home() / ".env"


def read() -> dict[str, str]:
    if not path().is_file():  # a folder of that name is a virtual environment
        if path().with_name(".env.txt").exists():
            raise WorkbookError("There is a file .env.txt, but no .env. Rename it to .env.")
        return {}
    try:
        text = path().read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WorkbookError("The file .env is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise WorkbookError(f"The file .env cannot be read: {error.strerror}.") from None
    for entry in parse_stream(io.StringIO(text)):
        named = entry.value is not None and re.fullmatch(r"[\w.-]+", entry.key or "", re.ASCII)
        if entry.error or (entry.key is not None and not named):
            written = entry.original.string
            line = entry.original.line + written[: -len(written.lstrip())].count("\n")
            raise WorkbookError(
                f"Line {line} of .env cannot be read. Write it as NAME=value, with any quotes "
                "closed, or start it with # to leave it out."
            )
    return {name: value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}


def save(values: Mapping[str, str]) -> None:
    """Every other line stays as it is."""
    try:
        path().parent.mkdir(parents=True, exist_ok=True)
        path().touch(0o600)
        for name, value in values.items():
            set_key(path(), name, value, quote_mode="auto", follow_symlinks=True)
        with suppress(OSError):  # some file systems have no modes
            path().chmod(0o600)
    except OSError as error:
        raise WorkbookError(f"The file .env cannot be written: {error.strerror}.") from None


def stamp() -> tuple[int, int, int] | None:
    """It differs whenever the file does."""
    with suppress(OSError):
        found = path().stat()
        return found.st_mtime_ns, found.st_size, found.st_ino
    return None
