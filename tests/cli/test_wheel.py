"""The real wheel, installed in an environment of its own, far from any course."""

import json
import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from workbook.base import course

pytestmark = pytest.mark.slow
CONFIG = course.root() / "data" / "configs" / "arithmetic_and_terminal.json"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", folder, course.root()], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    install = [*uv, "pip", "install", "--python", folder / "env", *folder.glob("*.whl")]
    subprocess.run(install, check=True)
    return programs


@pytest.fixture
def run(programs, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("WORKBOOK_")}
    env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
    env["XDG_DATA_HOME"] = str(tmp_path / "data")
    env["IPYTHONDIR"] = str(tmp_path / "ipython")

    def run(program, *args, cwd=tmp_path, typed=""):
        command = [programs / program, *args]
        done = subprocess.run(
            command, cwd=cwd, env=env, input=typed, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_lesson_runs_in_a_course_that_it_lays_out(run, tmp_path):
    run("workbook", "lay-out", "mine")
    run("pytest", "--nbmake", "notebooks/03_first_client.ipynb", cwd=tmp_path / "mine")
    assert (tmp_path / "mine" / "work" / "03_first_client" / "logs" / "terminal.log").exists()


def test_the_commands_work_with_no_course(run, tmp_path):
    run("workbook", "model", "replay")
    assert "2 of 2 servers connected" in run("workbook", "tools", CONFIG)
    assert "34" in run("workbook", "chat", "--config", CONFIG, typed="What is 32 plus 2?\n")
    (tmp_path / "agents.json").write_text(json.dumps([]))
    assert "0 found" in run("workbook", "agents", "agents.json")
    (tmp_path / "mine.py").write_text("import os; print(os.environ['GEMINI_MODEL'])")
    assert run("workbook", "run", "mine.py").startswith("gemini")
    assert {path.name for path in tmp_path.iterdir()} <= {"agents.json", "mine.py", "data"}
