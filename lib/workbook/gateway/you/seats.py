"""Find the person who takes a turn: at a running cell, in `workbook chat`, or at our terminal."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from workbook.base.screen import printable, say
from workbook.gateway.conversation import Conversation, GatewayError, Part
from workbook.gateway.you import desk
lazy from workbook.gateway.you.dialog import Dialog

NOBODY = (
    "You are the model, but this request came from outside a running cell or `workbook chat`.\n"
    "Ask from one of those, or start the program in a terminal with `workbook run`."
)


class Seat(Protocol):
    def show(self, text: str) -> None: ...

    def ask(self, question: str) -> str: ...


class Terminal:
    def __init__(self, read: Callable[[str], str] = input) -> None:
        self._read = read

    def show(self, text: str) -> None:
        say(text)

    def ask(self, question: str) -> str:
        try:
            return self._read(printable(question))
        except EOFError, KeyboardInterrupt:
            raise GatewayError("You left the model's turn unanswered.") from None


running_cell: Seat | None = None
_one_at_a_time = threading.Lock()


class You:
    """A model. `typed` are lines to take before anything is asked."""

    def __init__(self, typed: Iterable[str] = ()) -> None:
        self._typed = deque(typed)
        self._last: tuple[Seat, Conversation] | None = None

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        with _one_at_a_time:
            seat = running_cell
            if not seat and not self._typed and (answered := desk.hand_in(conversation)):
                return iter([answered])
            if not seat and not self._typed and not (sys.stdin and sys.stdin.isatty()):
                raise GatewayError(NOBODY)
            return iter([self.play(conversation, seat or _TERMINAL)])

    def play(self, conversation: Conversation, seat: Seat) -> Part:
        def ask(question: str) -> str:
            if not self._typed:
                return seat.ask(question)
            seat.show(f"{question}{self._typed[0]}")
            return str(self._typed.popleft())

        follows = self._last[1] if self._last and self._last[0] is seat else None
        self._last = seat, conversation
        return Dialog(seat.show, ask).play(conversation, follows)


_TERMINAL = Terminal()
you = You()
