"""Edits of the lessons' agents give a useful result. EDITS_MODEL tries them on a real model."""

import os
import re
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

import lessons
from support.kernels import Kernel
from workbook.base import course
from workbook.gateway.choice import RECORDED_TIME

EDITS = tomllib.loads(Path(__file__).with_name("natural_edits.toml").read_text(encoding="utf-8"))


@pytest.mark.thorough
@pytest.mark.parametrize("name", EDITS)
def test_edits_give_a_useful_result(name):
    os.environ.update(WORKBOOK_MODEL=os.environ.get("EDITS_MODEL", "you"), FIXED_TIME=RECORDED_TIME)
    lesson = lessons.solved(lessons.read(course.root() / "notebooks" / f"{name}.ipynb"))
    cells = [cell.source + "\n" for cell in lesson.cells]

    def place_of(text):
        return next(place for place, cell in enumerate(cells) if text in cell)

    texts = [text for edit in EDITS[name] for text in (edit["old"], *edit.get("then", []))]
    useless = []
    with closing(Kernel()) as kernel:
        for cell in cells[: max(map(place_of, texts)) + 1]:
            kernel.run(cell)
        for edit in EDITS[name]:
            original, typed = cells[place_of(edit["old"])], iter(edit["typed"])
            later = [cells[place_of(text)] for text in edit.get("then", [])]
            shown = "\n".join(
                kernel.run(cell, on_question=lambda _, typed=typed: next(typed))
                for cell in (original.replace(edit["old"], edit["new"], 1), *later)
            )
            print(f"\n=== {edit['new']}\n{shown}")
            if not re.search(edit["shows"], shown, re.DOTALL):
                useless.append(edit["new"])
            for cell in (original, *later) if later else ():
                kernel.run(cell)
    assert not useless


@pytest.mark.thorough
def test_a_tool_that_raises_inside_adk_shows_its_own_error_once():
    os.environ["WORKBOOK_MODEL"] = "you"
    lesson = lessons.solved(lessons.read(course.root() / "notebooks" / "13_adk_agent.ipynb"))
    last = next(n for n, cell in enumerate(lesson.cells) if "async def answer" in cell.source)
    with closing(Kernel()) as kernel:
        for cell in lesson.cells[: last + 1]:
            kernel.run(cell.source)
        call = "current_time('Europe/Nairobi')"
        shown = kernel.run("await answer('Nairobi?', '1')", on_question=lambda _: call)
    assert "No time zone found with key Europe/Nairobi" in shown.splitlines()[-1]
    assert "in current_time" in shown.splitlines()[-2] and "Traceback" not in shown
