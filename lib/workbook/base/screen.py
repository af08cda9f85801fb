"""Print what servers, agents and models say, as text and never as terminal commands."""

import re
import sys

from rich.console import Console

# Control characters but tab and newline, the marks that reorder text, and half characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, style: str | None = None, *, end: str = "\n", aside: bool = False) -> None:
    """An aside goes to standard error, and so stays out of a pipe."""
    stream = sys.stderr if aside else sys.stdout
    text = printable(text).encode(stream.encoding, "replace").decode(stream.encoding)
    Console(file=stream).out(text, style=style, end=end, highlight=False)
