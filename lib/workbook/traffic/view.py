"""`wire()`: the messages that a cell caused."""

import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbook.base import course
from workbook.base.output import Output, note
from workbook.errors import WorkbookError
from workbook.traffic import capture, diagram
from workbook.traffic.messages import Message, read

INTRODUCTIONS = ("server/discover", "initialize", "notifications/initialized", "tools/list")
UNEVENTFUL = ("SUBMITTED", "WORKING", "COMPLETED")

_cell_starts = [0]
_cell_names = [""]


def mark(name: str = "") -> None:
    """Note that a cell starts now. Outside a notebook, call it to begin a new stretch."""
    _cell_starts.append(time.perf_counter_ns())
    _cell_names.append(name)


class Traffic:
    """A list of messages that shows itself as a sequence diagram."""

    def __init__(self, messages: Iterable[Message], caption: str = "") -> None:
        self._messages = list(messages)
        self._caption = caption

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages)

    def __getitem__(self, index: int | slice) -> Message | Traffic:
        if isinstance(index, slice):
            return Traffic(self._messages[index], self._caption)
        return self._messages[index]

    def open(self, number: int) -> Output:
        """The arrow with this number, opened."""
        if not -len(self) <= number < len(self):
            count = f"{self._caption} There is no arrow {number}: the diagram has {len(self)}."
            raise WorkbookError(count.strip())
        text = diagram.detail(self._messages[number], capture.KEPT_BYTES)
        return self._captioned(text, diagram.panel(text))

    def __repr__(self) -> str:
        return self._captioned(diagram.as_text(self._messages) or "No messages.", "").text

    def _repr_html_(self) -> str | None:
        return self._captioned("", diagram.as_html(self._messages)).html if self._messages else None

    def _captioned(self, text: str, html: str) -> Output:
        if not self._caption:
            return Output(text, html=html)
        return Output(f"{self._caption}\n{text}", html=f"{note(self._caption).html}{html}")


def wire(
    only: str | Iterable[str] = (), *, cells: int = 1, model: bool = False, brief: bool = False
) -> Traffic:
    """The traffic of the latest cell that had any, or of the latest `cells` such cells.

    `only` keeps the named methods and their replies. `model` adds the calls to the model gateway.
    `brief` leaves out introductions (cards, handshakes, tool lists) and progress reports.
    """
    if capture.FOLDER not in os.environ:
        raise WorkbookError("Nothing is being captured. Run the notebook's first cell.")
    course.require_room()
    messages = read(Path(os.environ[capture.FOLDER]))
    messages = [m for m in messages if model or not m.with_model]
    busy_cells = sorted({bisect_right(_cell_starts, m.time) - 1 for m in messages})
    since = _cell_starts[busy_cells[-cells:][0]] if busy_cells else 0
    methods = {only} if isinstance(only, str) else set(only)

    def wanted(message: Message) -> bool:
        return not methods or message.with_model or (message.request or message).method in methods

    messages = [m for m in messages if m.time >= since and wanted(m)]
    is_earlier = cells == 1 and busy_cells and busy_cells[-1] != len(_cell_starts) - 1
    sender = _cell_names[busy_cells[-1]] if is_earlier else ""
    caption = sender and f"This cell sent nothing. These messages are from cell {sender}."
    return Traffic((m for m in messages if not (brief and _routine(m))), caption)


def _routine(message: Message) -> bool:
    opener = message.request or message
    if opener.method in INTRODUCTIONS or "agent-card.json" in opener.line:
        return True
    progress = any(f'"TASK_STATE_{state}"' in message.text for state in UNEVENTFUL)
    return message.is_event and progress and '"artifacts"' not in message.text
