"""Write to the lesson's wire log: a folder in which each process appends to a file of its own.

A line is a time from the machine's monotonic clock, a space, and a JSON record.
"""

import json
import os
import time
from functools import cache
from typing import Any, BinaryIO

from workbook.traffic.masking import mask, mask_header

FOLDER = "WORKBOOK_WIRE"
KEPT_BYTES = 100_000
HEAD_BYTES = 4_000  # all that is logged of a larger message
# For a server whose stderr goes to a file. A kernel tells its children to use colour.
PLAIN_LOGS = {"COLUMNS": "200", "FORCE_COLOR": ""}


def caller() -> str:
    """This process's name in the diagram."""
    return os.environ.get("WORKBOOK_CALLER", "notebook")


class Body:
    """The first KEPT_BYTES of a message that arrives in pieces, and its whole size."""

    def __init__(self, first: bytes = b"") -> None:
        self.kept = first[:KEPT_BYTES]
        self.size = len(first)

    def add(self, piece: bytes) -> None:
        self.kept += piece[: KEPT_BYTES - len(self.kept)]
        self.size += len(piece)


def message(
    sender: str | int,
    receiver: str | int,
    link: str,
    body: Body,
    line: str = "",
    headers: list[tuple[str, str]] | None = None,
) -> None:
    """Log one message. A party is a name, or the port that an HTTP client called from.

    `link` is shared by the messages of one stdio connection or one HTTP exchange.
    """
    kept = body.kept if body.size <= KEPT_BYTES else body.kept[:HEAD_BYTES]
    write(
        sender=sender,
        receiver=receiver,
        link=link,
        line=line and mask(line),
        headers=[(name, mask_header(name, value)) for name, value in headers or []],
        text=mask(kept.decode(errors="replace")),
        size=body.size,
    )


def write(**record: Any) -> None:
    if folder := os.environ.get(FOLDER):
        _own_file(folder).write(f"{time.perf_counter_ns()} {json.dumps(record)}\n".encode())


@cache
def _own_file(folder: str) -> BinaryIO:
    os.makedirs(folder, exist_ok=True)
    return open(os.path.join(folder, f"{os.getpid()}.wire"), "ab", buffering=0)
