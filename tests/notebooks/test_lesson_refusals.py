"""A learner changes lesson 19's sign-in so that the issuer refuses it."""

import pytest

import lessons
from workbook.base import course

pytestmark = pytest.mark.thorough

WITH_A_WRONG_VERIFIER = """
from unittest.mock import patch

async def wrong_trade(code, resource, verifier, trade=trade):
    return await trade(code, resource, verifier[::-1])

with patch("__main__.trade", wrong_trade):
    await get_token("ada", TERMINAL_URL, "terminal")
"""
REFUSALS = {
    "a scope that the user lacks": (
        'await get_token("bob", TERMINAL_URL, "terminal")',
        "access_denied: ",
    ),
    "an unknown user": ('await get_token("eve", TERMINAL_URL, "terminal")', "access_denied: "),
    "an unknown scope": (
        'await get_token("ada", TERMINAL_URL, "kitchen")',
        "invalid_scope: Client was not registered with scope kitchen",
    ),
    "no resource": ('await get_token("ada", "", "terminal")', "invalid_target: Give resource"),
    "too long a life": (
        'await get_token("ada", TERMINAL_URL, "terminal", seconds=10**6)',
        "400: seconds must be a whole number",
    ),
    "a wrong verifier": (WITH_A_WRONG_VERIFIER, "invalid_grant: incorrect code_verifier"),
}


def test_each_refusal_is_one_line_with_the_issuers_reason():
    lesson = lessons.read(course.root() / "notebooks" / "19_auth.ipynb")
    cells = [cell for cell in lesson.cells if cell.cell_type == "code"]
    last = next(place for place, cell in enumerate(cells) if "def get_token" in cell.source)
    tries = [lessons.code(source, "raises-exception") for source, _ in REFUSALS.values()]
    done = lessons.run(lessons.notebook_of([*cells[: last + 1], *tries])).cells[last + 1 :]

    for (case, (_, reason)), cell in zip(REFUSALS.items(), done, strict=True):
        lines = lessons.printed(cell).splitlines()
        assert len(lines) == 1 and reason in lines[0], (case, lines)
