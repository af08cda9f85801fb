"""Run a lesson, then its cells again in reverse and shuffled, and compare what each one shows.

python scripts/going_back.py 11 [--seed N] [--show]
"""

import argparse
import difflib
import random
import re
import sys
from collections.abc import Iterator

from nbformat import NotebookNode

import lessons
from workbook.base import course

SEED = 9
DIFFERS = "shows something else"
ASIDES = re.compile(r"^(Emptied \S+ Kept .*|Hint: .*)$", re.MULTILINE)
CHANGES_EVERY_RUN = re.compile(
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){0,3}(-?[0-9a-f]*)"  # ids, whole or cut short
    r"|\b\d{5}\b|\d+\.\d+ ?s\b|[\d,.]+ ms\b"  # ports and durations
    r"|\d{4}-\d\d-\d\dT[\d:.]+|[\"']id[\"']: ?\d+|In\[\d+\]"
    r"|^ ?\d+ (?=.* → )",  # an arrow's number: calls made together arrive in any order
    re.MULTILINE,
)


def faults(lesson: NotebookNode, seed: int = SEED, show: bool = False) -> Iterator[str]:
    """Each cell that stopped, or that showed something else than in the first run."""
    places = [place for place, cell in enumerate(lesson.cells) if cell.cell_type == "code"]
    shuffled = random.Random(seed).sample(places, len(places))
    runs = {"Run All": places, "reverse": places[::-1], "shuffle": shuffled}
    order = [(run, place) for run, each in runs.items() for place in each]
    sources = (lesson.cells[place].source for _, place in order)
    # The tag lets the run go on past an error, so that one run finds every fault.
    notebook = lessons.notebook_of(lessons.code(source, "raises-exception") for source in sources)
    first: dict[int, list[str]] = {}
    for (run, place), done in zip(order, lessons.execute(notebook).cells, strict=True):
        cell, text = lesson.cells[place], lessons.printed(done)
        if show:
            print(f"--- {run}, cell {place}\n{text}")
        done.metadata.tags = lessons.tags(cell)
        expected = first.setdefault(place, _lasting(text))
        if fault := lessons.fault(done):
            yield f"{run}, cell {place}: {fault}\n{text[-600:]}"
        elif "This cell sent nothing" in text:
            yield f"{run}, cell {place} draws another cell's traffic."
        elif _lasting(text) != expected and "varies" not in lessons.tags(cell):
            changes = difflib.unified_diff(expected, _lasting(text), n=0, lineterm="")
            yield "\n".join([f"{run}, cell {place} {DIFFERS}:", *list(changes)[2:30]])


def _lasting(text: str) -> list[str]:
    lines = CHANGES_EVERY_RUN.sub("#", ASIDES.sub("", text)).splitlines()
    return sorted(_in_key_order(line.rstrip(",")) for line in lines if line.strip())


def _in_key_order(line: str) -> str:
    """Protobuf gives a dict's keys in a different order each time."""
    return re.sub(
        r"(?<=\{)[^{}]+(?=\})", lambda inner: ", ".join(sorted(inner[0].split(", "))), line
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("number")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--show", action="store_true", help="print every output")
    options = parser.parse_args()
    [path] = [path for path in course.lessons() if path.name.startswith(f"{options.number}_")]
    found = list(faults(lessons.read(path), options.seed, options.show))
    print("\n\n".join(found) or "Every cell showed the same each time.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
