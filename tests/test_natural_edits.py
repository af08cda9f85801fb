"""Edits of the lessons' agents give a useful result. EDITS_MODEL tries them on a real model."""

import os
import re
import tomllib
from pathlib import Path

import pytest

import lessons
from kernels import Kernel
from workbook import course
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
    useless, kernel = [], Kernel()
    try:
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
    finally:
        kernel.close()
    assert not useless
