"""Right answers that differ from the folded solutions, and must pass as well."""

import pytest

import lessons
from workbook import course


@pytest.mark.parametrize(
    ("number", "ours", "theirs"),
    [
        ("15", 'tool_context.state.get(key, "")', "tool_context.state.get(key)"),
        (
            "21",
            'assert "zero" in result.content[0].text',
            'import pytest; "zero" in result.content[0].text or pytest.fail("no cause")',
        ),
    ],
)
def test_another_right_answer_passes(number, ours, theirs):
    [lesson] = [lessons.read(path) for path in course.lessons() if path.name.startswith(number)]
    [place] = [
        place
        for place, cell in enumerate(lesson.cells)
        if (solution := lessons.SOLUTION.search(cell.source)) and ours in solution[1]
    ]
    folded = lesson.cells[place]
    folded.source = folded.source.replace(ours, theirs)
    del lesson.cells[place + 1 :]
    lessons.run(lessons.exam(lesson))
