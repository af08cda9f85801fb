"""Upgrading a clone, clean copies from one, and what is copied out of one."""

import json
import os
import shlex
import shutil
import subprocess
import zipfile

import pytest
from uv import find_uv_bin

import lessons
from support import released
from workbook.base import course
from workbook.cli import fresh
from workbook.cli.delivery import layout

RUN, EDITED = "notebooks/00_run.ipynb", "notebooks/01_edited.ipynb"
RECORDING = "data/recordings/01/a.json"

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def git(folder, *args):
    who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    return subprocess.check_output(["git", *who, "-C", folder, *args], text=True)


def notebook(*sources, outputs=()):
    cells = [{"cell_type": "code", "source": [each], "outputs": outputs} for each in sources]
    return json.dumps({"cells": cells}, indent=1)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_bytes(text.encode())


def publish(authors, files):
    write(authors, files)
    ids = {name: git(authors, "hash-object", name).strip() for name in (RUN, EDITED)}
    write(authors, {"notebooks/checks/published.json": json.dumps(ids)})
    git(authors, "add", "--all")
    git(authors, "commit", "--message", "Publish")


@pytest.fixture
def authors(tmp_path):
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")  # so, no name is set
    git(tmp_path, "init", "authors")
    files = {RUN: notebook("a"), EDITED: notebook(*"abcdef"), RECORDING: "{}", "README.md": "1"}
    rest = {".course": "", "lib/workbook/a.py": "1", ".gitignore": "/work/\n.env\n*.fresh*"}
    publish(tmp_path / "authors", files | rest | {"servers/old.py": "1", "docs/a.md": "1"})
    return tmp_path / "authors"


@pytest.fixture
def mine(authors, tmp_path, monkeypatch):
    git(tmp_path, "clone", authors, "my clöne")
    monkeypatch.setattr(layout, "checkout", lambda: tmp_path / "my clöne")
    os.environ["WORKBOOK_COURSE"] = str(tmp_path / "my clöne")
    return tmp_path / "my clöne"


def upgrade(capsys):
    from workbook.cli import upgrade

    upgrade.main()
    return capsys.readouterr().out


@pytest.mark.parametrize("has_committed", [False, True])
def test_an_upgrade_keeps_edits_whole_and_brings_all_else(authors, mine, capsys, has_committed):
    edited, ran = notebook(*"abcde", "mine"), notebook("a", "", outputs=["64"])
    write(mine, {RUN: ran, EDITED: edited, "servers/old.py": "mine", "docs/a.md": None})
    if has_committed:
        git(mine, "commit", "--all", "--message", "My answers")
    write(mine, {"servers/new.py": "mine", "notes.txt": "mine"})
    new = {RUN: notebook("new"), "servers/new.py": "2", "README.md": "2", "docs/a.md": "2"}
    gone = {RECORDING: None, "servers/old.py": None}
    publish(authors, new | gone | {EDITED: notebook("new", *"bcdef")})

    said = upgrade(capsys)
    kept = {EDITED: edited, RECORDING: "{}", "servers/old.py": "mine", "notes.txt": "mine"}
    assert {name: (mine / name).read_text() for name in new | kept} == new | kept
    assert sorted(path.read_text() for path in mine.glob("work/kept/*/*")) == ["mine", ran]
    assert f"Kept your {EDITED}" in said and said.count(f"kept in work{os.sep}kept") == 2
    assert git(mine, "status", "--short") == "?? notes.txt\n"
    assert upgrade(capsys) == "The course is up to date.\n"

    publish(authors, {EDITED: notebook("newer")})
    upgrade(capsys)
    fresh.main("01")
    assert (mine / EDITED).read_text() == edited
    assert (mine / "notebooks/01_edited.fresh1.ipynb").read_text() == notebook("newer")


def test_an_untouched_clone_keeps_its_recordings_too(authors, mine, capsys):
    publish(authors, {"README.md": "2", RECORDING: None})
    upgrade(capsys)
    assert (mine / "README.md").read_text() == "2" and (mine / RECORDING).exists()


def test_an_upgrade_that_cannot_fetch_changes_nothing(authors, mine, capsys):
    write(mine, {EDITED: "mine"})
    authors.rename(authors.with_name("moved"))
    with pytest.raises(course.WorkbookError, match="git said: .*repository"):
        upgrade(capsys)
    assert git(mine, "status", "--short") == f" M {EDITED}\n"


def test_fresh_is_the_authors_copy_after_a_commit_and_a_push(authors, mine):
    write(mine, {EDITED: notebook("my answer")})
    git(mine, "commit", "--all", "--message", "My answers")
    git(authors, "config", "receive.denyCurrentBranch", "ignore")  # as a learner's fork would
    git(mine, "push")
    fresh.main("01")
    assert (mine / "notebooks/01_edited.fresh1.ipynb").read_text() == notebook(*"abcdef")


def test_lay_out_leaves_ignored_files_behind(mine, tmp_path):
    private = ["servers/.env", "notebooks/00_run.fresh1.ipynb", "data/marks.csv", "docs/key.txt"]
    write(mine, dict.fromkeys([*private, "notebooks/30_ours.ipynb"], "x"))
    write(mine, {"data/.gitignore": "marks.csv", ".git/info/exclude": "key.txt"})
    layout.lay_out(tmp_path / "pupil")
    assert [name for name in private if (tmp_path / "pupil" / name).exists()] == []
    assert (tmp_path / "pupil" / "notebooks/30_ours.ipynb").exists()

    (mine / ".git").rename(tmp_path / "history")  # as in a downloaded archive
    layout.lay_out(tmp_path / "other")
    assert [name for name in private[:2] if (tmp_path / "other" / name).exists()] == []


def present_source(folder):
    for name in git(course.root(), "ls-files", "-z", "-co", "--exclude-standard").split("\0"):
        if (course.root() / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(course.root() / name, folder / name)


@pytest.mark.slow
def test_the_wheel_holds_the_course_and_no_ignored_file(tmp_path):
    git(tmp_path, "init", "teacher")
    present_source(teacher := tmp_path / "teacher")
    write(
        teacher,
        dict.fromkeys(
            [".env", "notebooks/.env", "lib/workbook/.env", "servers/__pycache__/a"], "x"
        ),
    )
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel"], cwd=teacher, check=True)
    names = zipfile.ZipFile(*teacher.glob("dist/*.whl")).namelist()
    assert [name for name in names if name.endswith(".env") or "__pycache__" in name] == []
    assert {f"workbook_course/notebooks/{path.name}" for path in course.lessons()} < set(names)


@pytest.mark.thorough
def test_the_changelogs_step_upgrades_a_clone_of_the_released_course(tmp_path):
    git(released.unpack(authors := tmp_path / "authors"), "init")
    git(authors, "add", "--all")
    git(authors, "commit", "--message", "Release")
    git(tmp_path, "clone", authors, mine := tmp_path / "mine")
    lesson = "notebooks/03_first_client.ipynb"
    edited = (mine / lesson).read_text(encoding="utf-8").replace("Is anyone there?", "Hello?")
    write(mine, {lesson: edited})
    git(authors, "rm", "-r", "--quiet", ".")
    present_source(authors)
    git(authors, "add", "--all")
    git(authors, "commit", "--message", "Today")

    steps = (course.root() / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()
    for step in (shlex.split(line) for line in steps if line.strip().startswith("git ")):
        git(mine, *step[1:])
    assert (mine / lesson).read_text(encoding="utf-8") == edited
    assert (mine / "lib/workbook/cli/delivery/clone.py").exists()
    lessons.run(lessons.exam(lessons.read(mine / lesson)), WORKBOOK_COURSE=str(mine))  # it replays
