import json
import os
import sys
from contextlib import suppress

import pytest

from workbook import check
from workbook.base import course
from workbook.checking import progress

CHECKS = """
from workbook.checking import exercise, expect

@exercise(hint="Double it.", seconds=0.5)
async def double(answer):
    expect("double(4) is wrong", answer(4), 8)
"""


@pytest.fixture(autouse=True)
def one_exercise(tmp_path):
    (tmp_path / "notebooks" / "checks").mkdir(parents=True)
    (tmp_path / "notebooks" / "checks" / "lesson_07.py").write_text(CHECKS)
    folders = {"WORKBOOK_COURSE": str(tmp_path), "WORKBOOK_WORK": str(tmp_path / "work")}
    os.environ.update(folders, WORKBOOK_LESSON="07_doubling")


def for_ever(number):
    while True:
        with suppress(Exception):
            number += 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda n: n, "Expected: 8\nGot: 4"),
        (lambda n: n / 0, "ZeroDivisionError"),
        (sys.exit, "SystemExit: 4"),
        (for_ever, "did not finish"),
    ],
)
async def test_a_wrong_answer_gets_a_verdict_and_no_progress(answer, words):
    verdict = await check("double", answer)
    assert not verdict.passed and words in repr(verdict)
    assert progress.read() == ({}, "")


async def test_the_general_hint_waits_for_a_second_failure():
    os.environ["WORKBOOK_LESSON"] = "07_not_tried_before"
    verdicts = [repr(await check("double", lambda n: n)) for _ in range(2)]
    assert ["Hint: Double it." in verdict for verdict in verdicts] == [False, True]


async def test_a_pass_is_kept_and_a_later_failure_does_not_undo_it():
    assert (await check("double", lambda n: 2 * n)).passed
    verdict = await check("double", lambda n: "<b>")
    assert "&lt;b&gt;" in verdict._repr_html_()
    assert progress.read() == ({"07_doubling": ["double"]}, "")


@pytest.mark.parametrize(
    "damage",
    [b"", b'{"format": 1, "pass', b"[]", b"\xff\x00\x01", b'{"format":1,"passed":{"a":3}}'],
)
async def test_a_damaged_progress_file_is_kept_and_named(damage):
    course.work().mkdir()
    (course.work() / "progress.json").write_bytes(damage)
    verdict = await check("double", lambda n: 2 * n)
    (kept,) = course.work().glob("progress.damaged-*")
    assert verdict.passed and kept.name in repr(verdict) and kept.read_bytes() == damage
    assert progress.read() == ({"07_doubling": ["double"]}, "")


async def test_progress_in_format_1_opens_whole():
    course.work().mkdir()
    stored = {"format": 1, "passed": {"00_start_here": ["multiply"]}}
    (course.work() / "progress.json").write_text(json.dumps(stored), encoding="utf-8-sig")
    await check("double", lambda n: 2 * n)
    assert progress.read()[0] == {"00_start_here": ["multiply"], "07_doubling": ["double"]}
