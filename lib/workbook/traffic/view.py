"""`wire()`: the messages that a cell caused."""

import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbook.display import Output
from workbook.errors import WorkbookError
from workbook.traffic import capture, diagram
from workbook.traffic.messages import Message, read

INTRODUCTIONS = ("server/discover", "initialize", "notifications/initialized", "tools/list")
UNEVENTFUL = ("SUBMITTED", "WORKING", "COMPLETED")

_cell_starts = [0]


def mark() -> None:
    """Note that a cell starts now. Outside a notebook, call it to begin a new stretch."""
    _cell_starts.append(time.perf_counter_ns())


class Traffic:
    """A list of messages that shows itself as a sequence diagram."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self._messages = list(messages)

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages)

    def __getitem__(self, index: int | slice) -> "Message | Traffic":
        return Traffic(self._messages[index]) if isinstance(index, slice) else self._messages[index]

    def open(self, number: int) -> Output:
        """The arrow with this number, opened."""
        text = diagram.detail(self._messages[number], capture.KEPT_BYTES)
        return Output(text, html=diagram.panel(text))

    def __repr__(self) -> str:
        return diagram.as_text(self._messages) or "No messages."

    def _repr_html_(self) -> str | None:
        return diagram.as_html(self._messages) if self._messages else None


def wire(
    only: str | Iterable[str] = (), *, cells: int = 1, model: bool = False, brief: bool = False
) -> Traffic:
    """The traffic of the latest cell that had any, or of the latest `cells` such cells.

    `only` keeps the named methods and their replies. `model` adds the calls to the model gateway.
    `brief` leaves out introductions (cards, handshakes, tool lists) and progress reports.
    """
    if capture.FOLDER not in os.environ:
        raise WorkbookError("Nothing is being captured. Run the notebook's first cell.")
    messages = read(Path(os.environ[capture.FOLDER]))
    messages = [m for m in messages if model or not m.with_model]
    busy_cells = sorted({bisect_right(_cell_starts, m.time) - 1 for m in messages})
    since = _cell_starts[busy_cells[-cells:][0]] if busy_cells else 0
    methods = {only} if isinstance(only, str) else set(only)

    def wanted(message: Message) -> bool:
        return not methods or message.with_model or (message.request or message).method in methods

    messages = [m for m in messages if m.time >= since and wanted(m)]
    return Traffic(m for m in messages if not (brief and _routine(m)))


def _routine(message: Message) -> bool:
    opener = message.request or message
    if opener.method in INTRODUCTIONS or "agent-card.json" in opener.line:
        return True
    progress = any(f'"TASK_STATE_{state}"' in message.text for state in UNEVENTFUL)
    return message.is_event and progress and '"artifacts"' not in message.text
