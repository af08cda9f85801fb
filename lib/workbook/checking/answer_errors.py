"""Find the exception that a learner's answer raised, and their line, wherever it was caught."""

import linecache
import logging
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from workbook.base import course
from workbook.errors import describe

# An answer raises these on purpose, to give its caller a message.
MEANT = ("ToolError", "ResourceError")


class Raised(NamedTuple):
    error: str
    place: str


def in_a_cell(error: BaseException) -> Raised | None:
    """The first error of this chain that passed through the learner's cells."""
    for each in _chain(error, set()):
        frames = traceback.walk_tb(each.__traceback__)
        own = [(f.f_code, n) for f, n in frames if f.f_globals.get("__name__") == "__main__"]
        if own and type(each).__name__ not in MEANT:
            code, number = own[-1]
            line = linecache.getline(code.co_filename, number).strip()
            return Raised(describe(each), f"line {number}, in {code.co_name}: {line}")
    return None


class Caught(logging.Handler):
    """The errors that an SDK catches from an answer, and only logs."""

    def __init__(self, server_names: Sequence[str]) -> None:
        super().__init__()
        self._logged: list[BaseException] = []
        self._logs = {name: _tracebacks(name) for name in server_names}

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self._logged.append(record.exc_info[1])

    def latest(self) -> Raised | None:
        for name, earlier in self._logs.items():
            if (now := _tracebacks(name)) != earlier and now:
                return now[-1]
        return next(filter(None, map(in_a_cell, reversed(self._logged))), None)


@contextmanager
def catching(server_names: Sequence[str]) -> Iterator[Caught]:
    """The verdict reports what went wrong, so meanwhile the SDKs' logs stay off the page."""
    root = logging.getLogger()
    caught = Caught(server_names)
    usual, root.handlers = root.handlers, [caught]
    try:
        yield caught
    finally:
        root.handlers = usual


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _chain(inner, seen)
    else:
        yield error
        yield from _chain(error.__cause__ or error.__context__, seen)


def _tracebacks(server: str) -> list[Raised]:
    """Those in a `%%server` cell's log that pass through the cell, as Python prints them."""
    frame = rf'File ".*{re.escape(server)}_server\.py", line (\d+), in (\S+)\n\s*(.*)'
    found, place = [], None
    for own in re.finditer(
        rf"{frame}|^([A-Za-z_][\w.]*(?::.*)?)$", course.log_tail(server, 1000), re.M
    ):
        if own[1]:
            place = f"line {own[1]}, in {own[2]}: {own[3]}"
        elif place:
            if not own[4].partition(":")[0].endswith(MEANT):
                found.append(Raised(own[4], place))
            place = None
    return found
