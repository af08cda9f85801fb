import json
import os
import subprocess
import sys

import pytest

import lessons
from workbook.base import course
from workbook.cli.delivery import layout

RUN_EXAM = """
import sys, lessons
from workbook.base import course
path = course.lessons()[int(sys.argv[1])]
work = str(course.root() / "work")
lessons.run(lessons.exam(lessons.read(path)), timeout=600, WORKBOOK_WORK=work)
"""


@pytest.mark.slow
def test_eight_learners_at_once_do_not_disturb_each_other(tmp_path):
    learners = {}
    for number in range(8):
        folder = tmp_path / f"learner {number}"
        layout.lay_out(folder)
        env = os.environ | {"WORKBOOK_COURSE": str(folder)}
        env["PYTHONPATH"] = os.path.dirname(lessons.__file__)
        command = [sys.executable, "-c", RUN_EXAM, str(1 if number % 2 else 3)]
        learners[folder] = subprocess.Popen(command, env=env)
    assert [learner.wait() for learner in learners.values()] == [0] * 8
    for number, folder in enumerate(learners):
        passed = json.loads((folder / "work" / "progress.json").read_text())["passed"]
        assert list(passed) == [course.lessons()[1 if number % 2 else 3].stem]
