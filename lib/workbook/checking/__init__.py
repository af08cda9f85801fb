"""What the checks in `notebooks/checks/` are written with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

Trial = Callable[..., Awaitable[None]]


@dataclass(frozen=True)
class Exercise:
    trial: Trial
    hint: str
    seconds: float


def exercise(hint: str, seconds: float = 20) -> Callable[[Trial], Exercise]:
    """Mark a function in `notebooks/checks/` as the check of the exercise of the same name."""
    return lambda trial: Exercise(trial, hint, seconds)


class NotYet(Exception):
    def __init__(self, step: str, expected: str, got: str, hint: str = "") -> None:
        self.step = step
        self.details = {"Expected": expected, "Got": got, "Hint": hint}


def expect(step: str, got: Any, expected: Any, hint: str = "") -> None:
    """Stop the check unless the two are equal. `step` says what was tried."""
    if got != expected:
        raise NotYet(step, repr(expected), repr(got), hint)


def require(step: str, holds: object, expected: str, got: Any, hint: str = "") -> None:
    """Stop the check unless `holds`. `expected` says in words what would have passed."""
    if not holds:
        raise NotYet(step, expected, repr(got), hint)
