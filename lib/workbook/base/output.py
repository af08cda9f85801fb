"""What a cell shows: as text, and as HTML that reads well in light and dark, trusted or not."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from workbook.base import course, keeping

GREY = "#7d8590"  # readable in both themes
# Two dollar signs in a message would otherwise be typeset as a formula.
NO_MATHS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True, repr=False)
class Output:
    """Shown when it is a cell's last line, or given to `display`."""

    text: str
    html: str | None = None
    markdown: str | None = None

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str | None:
        return self.html

    def _repr_markdown_(self) -> str | None:
        return self.markdown


def note(text: str) -> Output:
    return Output(text, html=f'<small style="color:{GREY}">{escape(text)}</small>')


def keep(entries: Sequence[Path], label: str, why: str) -> None:
    """Move files out of the way, into the lesson's `kept` folder, and say where they are."""
    kept = keeping.set_aside(entries, course.lesson_folder("kept"), label)
    place = kept.relative_to(course.work()).as_posix()
    line = note(course.without_secrets(f"{why} Kept {keeping.listed(entries)} in work/{place}"))
    if "IPython" in sys.modules:
        from IPython.display import display

        display(line)
    else:
        print(line)
