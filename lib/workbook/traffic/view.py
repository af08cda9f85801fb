"""`wire()`: the messages that a cell caused."""

import os
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbook.display import Output
from workbook.errors import WorkbookError
from workbook.traffic import capture, diagram
from workbook.traffic.messages import MODEL, Message, read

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


def wire(only: str | Iterable[str] = (), *, cells: int = 1, model: bool = False) -> Traffic:
    """The traffic of the latest cell that had any, or of the latest `cells` such cells.

    `only` keeps the named methods and their replies. `model` adds the calls to the model gateway.
    """
    if capture.FOLDER not in os.environ:
        raise WorkbookError("Nothing is being captured. Run the notebook's first cell.")
    messages = read(Path(os.environ[capture.FOLDER]))
    messages = [m for m in messages if model or MODEL not in (m.sender, m.receiver)]
    busy_cells = sorted({bisect_right(_cell_starts, m.time) - 1 for m in messages})
    since = _cell_starts[busy_cells[-cells:][0]] if busy_cells else 0
    methods = {only} if isinstance(only, str) else set(only)

    def wanted(message: Message) -> bool:
        for_model = MODEL in (message.sender, message.receiver)
        return not methods or for_model or (message.request or message).method in methods

    return Traffic(m for m in messages if m.time >= since and wanted(m))
