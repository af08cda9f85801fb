"""Each check against wrong answers that look right, and right answers that are not ours.

`answers/NN.toml` has them, as docs/contributing.md describes.
"""

import tomllib
from pathlib import Path

import pytest

import lessons
from workbook.base import course

each_lesson = pytest.mark.parametrize("path", course.lessons(), ids=lambda path: path.stem)


def answers_for(path):
    file = Path(__file__).with_name("answers") / f"{path.stem.partition('_')[0]}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def written_out(answer, solution):
    source = answer.get("source", solution)
    for ours, theirs in answer.get("replace", []):
        assert ours in source, f"{answer['why']}: the solution has no {ours!r}"
        source = source.replace(ours, theirs)
    assert source.strip() != solution.strip(), answer["why"]
    return source


def given_away(exercise, verdict):
    lines = {line.partition("  # ")[0].strip() for line in exercise.solution.splitlines()}
    return [
        line
        for line in lines
        if len(line) > 12 and line in verdict and line not in exercise.starter
    ]


@each_lesson
def test_every_exercise_has_two_wrong_answers_and_another_right_one(path):
    answers = answers_for(path)
    steps = lessons.steps(lessons.read(path))
    exercises = {step.name: step for step in steps if isinstance(step, lessons.Exercise)}
    assert answers.keys() == exercises.keys()
    for name, kinds in answers.items():
        assert len(kinds["wrong"]) >= 2 and len(kinds["right"]) >= 1, name
        sources = [
            written_out(each, exercises[name].solution) for each in kinds["wrong"] + kinds["right"]
        ]
        assert len(set(sources)) == len(sources), name


@pytest.mark.thorough
@each_lesson
def test_wrong_answers_fail_for_their_reason_and_right_ones_pass(path):
    answers, cells, tried = answers_for(path), [], {}
    for step in lessons.steps(lessons.read(path)):
        if not isinstance(step, lessons.Exercise):
            cells.append(step)
            continue
        starter = {"why": "the starter", "source": step.starter, "says": "Expected: "}
        for answer in (starter, *answers[step.name]["wrong"], *answers[step.name]["right"]):
            cells += [lessons.code(written_out(answer, step.solution)), lessons.code(step.check)]
            tried[len(cells) - 1] = step, answer
    done = lessons.run(lessons.notebook_of(cells[: max(tried) + 1])).cells

    faults = []
    for place, (exercise, answer) in tried.items():
        verdict = lessons.printed(done[place])
        is_right = answer in answers[exercise.name]["right"]
        wanted = ["Passed: "] if is_right else ["Not yet: ", answer["says"]]
        if not all(words in verdict for words in wanted):
            faults.append(f"{exercise.name}, {answer['why']}: wanted {wanted}, got\n{verdict}")
        if answer["why"] == "the starter" and (lines := given_away(exercise, verdict)):
            faults.append(f"{exercise.name}: its first failure prints {lines}")
    assert not faults, "\n\n".join(faults)
