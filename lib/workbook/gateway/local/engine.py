"""What the planner needs of a model: to go on from a given start, within a grammar."""

from collections.abc import Iterator
from typing import Any, Protocol

from workbook.gateway.conversation import as_json

Messages = list[dict[str, str]]


class Engine(Protocol):
    def write(self, messages: Messages, start: str, **limits: Any) -> Iterator[str]:
        """Go on from `start`, in the assistant's turn that follows `messages`."""


def one_of(names: list[str]) -> str:
    """A choice, in llama.cpp's grammar."""
    return f"({' | '.join(map(as_json, names))})"
