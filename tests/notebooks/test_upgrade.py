"""A learner laid out the released course, edited every notebook, and has now upgraded."""

import os

import nbformat
import pytest

import lessons
from support import released
from workbook.base import course
from workbook.checking import progress
from workbook.cli.delivery import layout

NAMES = sorted(path.stem for path in course.lessons() if path.stem[:2] <= "23")
PASS_ONE = "from workbook import progress; progress.record('00_start_here', 'multiply')"


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    source = released.unpack(tmp_path_factory.mktemp("released"))
    mine = tmp_path_factory.mktemp("mine")
    released.python(source, "-m", "workbook", "lay-out", mine)
    released.python(source, "-c", PASS_ONE, WORKBOOK_WORK=str(mine / "work"))
    edits = {}
    for path in mine.glob("notebooks/*.ipynb"):
        notebook = lessons.read(path)
        notebook.cells.append(nbformat.v4.new_markdown_cell("My own notes."))
        nbformat.write(notebook, path)
        edits[path] = path.read_bytes()
    layout.lay_out(mine)
    return mine, edits


def test_edits_and_progress_stay_and_the_rest_is_new(upgraded):
    mine, edits = upgraded
    assert sorted(path.stem for path in edits) == NAMES
    assert all(path.read_bytes() == edited for path, edited in edits.items())
    for new in course.root().glob("notebooks/checks/*.py"):
        assert (mine / "notebooks" / "checks" / new.name).read_bytes() == new.read_bytes()
    os.environ["WORKBOOK_WORK"] = str(mine / "work")
    assert progress.read() == ({"00_start_here": ["multiply"]}, "")


@pytest.mark.thorough
@pytest.mark.parametrize("name", NAMES)
def test_a_released_notebook_runs_and_its_solutions_pass(upgraded, name):
    mine, _ = upgraded
    notebook = lessons.read(mine / "notebooks" / f"{name}.ipynb")
    lessons.run(lessons.solved(notebook), WORKBOOK_COURSE=str(mine))
