"""The image, the way lesson 04 builds it, and the Cloud Run commands."""

import gzip
import json
import os
import re
import runpy
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import pytest
from mcp import StdioServerParameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import lessons
from workbook import WorkbookError, check, connect, containers
from workbook.base import course

DEPLOY = course.root() / "servers" / "deploy"
LESSON = course.root() / "notebooks" / "04_docker.ipynb"
PROJECT = ["my-project", "123456789012"]
JOBS = ["prepare", "deploy", "tear-down"]
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")


def pins(path):
    lines = path.read_text("utf-8").splitlines()
    return {line.partition(";")[0].strip() for line in lines if re.match(r"\w", line)}


def test_the_images_pins_are_the_courses_and_leave_nothing_unpinned():
    pinned = pins(DEPLOY / "requirements.txt")
    assert pinned <= pins(course.root() / "requirements.txt"), "its header says how to remake it"
    needed, pending = set(), [Requirement(name) for name in ("mcp", "bashkit", "psutil")]
    while pending:
        wanted = pending.pop()
        needed.add(canonicalize_name(wanted.name))
        for each in map(Requirement, requires(wanted.name) or []):
            if not each.marker or any(
                each.marker.evaluate({"extra": e}) for e in ("", *wanted.extras)
            ):
                pending.append(each)
    assert needed <= {pin.partition("==")[0] for pin in pinned}


def test_the_committed_lesson_was_run_with_an_engine():
    printed = [lessons.printed(cell) for cell in lessons.read(LESSON).cells if "outputs" in cell]
    assert f"Built {containers.IMAGE}." in "\n".join(printed), "see scripts/base_image.sh"


@pytest.fixture
def stand_in(tmp_path):
    """Makes a shell script the only program of its name, and the only one on the PATH."""
    os.environ["PATH"] = str(tmp_path)

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


@needs_sh
def test_the_engine_is_the_one_that_answers_unless_one_is_named(stand_in):
    stand_in("docker", "exit 1")
    stand_in("podman", "exit 0")
    for setting, found in [("", "podman"), ("podman", "podman"), ("docker", None), ("none", None)]:
        os.environ["WORKBOOK_ENGINE"] = setting
        assert containers.engine() == found
    os.environ["WORKBOOK_ENGINE"] = "rocket"
    with pytest.raises(WorkbookError, match="WORKBOOK_ENGINE must be docker"):
        containers.engine()


@needs_sh
def test_a_build_that_cannot_be_done_says_why_and_what_happens_instead(stand_in, capsys):
    stand_in("docker", "echo 'could not pull the base image' >&2; exit 125")
    for engine, cause in [(None, "No container engine"), ("docker", "could not pull the base")]:
        assert containers.build(engine) is None
        said = capsys.readouterr().out
        assert cause in said and "ordinary process instead" in said


def cloud_run(*args):
    with patch.object(sys, "argv", ["cloud_run.py", *args]):
        runpy.run_path(str(DEPLOY / "cloud_run.py"), run_name="__main__")


def printed_commands(job, capsys):
    cloud_run(job, *PROJECT)
    lines = capsys.readouterr().out.replace("\\\n", "").splitlines()
    return [line.split() for line in lines if line.startswith("gcloud ")]


@needs_sh
def test_nothing_runs_unasked_and_the_service_is_private(stand_in, tmp_path, capsys):
    stand_in("gcloud", f": > '{tmp_path}/ran'")
    commands = {job: printed_commands(job, capsys) for job in JOBS}
    assert not (tmp_path / "ran").exists()
    [deploy] = commands["deploy"]
    assert "--no-allow-unauthenticated" in deploy and "real-shell" not in str(deploy)
    assert "allUsers" not in str(commands)
    assert all("--project=my-project" in command for job in JOBS for command in commands[job])


@needs_sh
def test_on_request_the_printed_commands_run_and_the_token_stays_unseen(stand_in, tmp_path, capsys):
    stand_in(
        "gcloud",
        f"""echo "gcloud $*" >> '{tmp_path}/ran'
        case "$*" in
          "secrets create"*) read -r token; echo "$token" > '{tmp_path}/token';;
          "run deploy"*) echo build-context/*/* build-context/D* > '{tmp_path}/uploaded';;
        esac""",
    )
    wanted = [command for job in JOBS for command in printed_commands(job, capsys)]
    for job in JOBS:
        cloud_run(job, *PROJECT, "--run")
    ran = (tmp_path / "ran").read_text()
    assert [line.split() for line in ran.splitlines()] == wanted
    token = (tmp_path / "token").read_text().strip()
    assert len(token) > 32 and token not in ran + capsys.readouterr().out
    uploaded = {Path(name).name for name in (tmp_path / "uploaded").read_text().split()}
    assert {"Dockerfile", "requirements.txt", "terminal.py", "serving.py"} <= uploaded
    assert "cloud_run.py" not in uploaded


@needs_sh
def test_a_failed_step_is_named_and_the_tear_down_goes_on(stand_in, tmp_path):
    with pytest.raises(SystemExit, match="Install gcloud"):
        cloud_run("tear-down", *PROJECT, "--run")
    stand_in("gcloud", f"""echo "$1" >> '{tmp_path}/ran'; [ "$1" != run ]""")
    with pytest.raises(SystemExit, match="gave:\nDelete the service.$"):
        cloud_run("tear-down", *PROJECT, "--run")
    assert "secrets" in (tmp_path / "ran").read_text()


@pytest.mark.parametrize(
    "args", [["my project --quiet", "1"], ["my-project", "my-project"], [*PROJECT, "--region=a,b"]]
)
def test_a_malformed_project_is_refused(args, capsys):
    with pytest.raises(SystemExit):
        cloud_run("deploy", *args)
    assert "should look like" in capsys.readouterr().err


@pytest.mark.parametrize("job", JOBS)
def test_every_command_and_flag_is_in_gclouds_reference(job, capsys):
    manual = Path("/usr/share/man/man1")
    if not (manual / "gcloud.1.gz").exists():
        pytest.skip("gcloud's manual pages are not installed")
    commands = printed_commands(job, capsys)
    assert commands
    for command in commands:
        pages = [manual / f"{'_'.join(command[:words])}.1.gz" for words in (4, 3)]
        text = gzip.decompress(next(filter(Path.exists, pages)).read_bytes()).decode()
        synopsis = re.sub(r"\\f.|\\", "", text.partition('"DESCRIPTION"')[0])
        assert "GROUP" not in synopsis and "COMMAND [" not in synopsis, command
        known = re.sub(r"--\[no-\]([\w-]+)", r"--\1 --no-\1", synopsis)
        flags = {word.partition("=")[0] for word in command if word.startswith("--")}
        assert flags <= {"--project", *re.findall(r"--[\w-]+", known)}, command


@pytest.fixture(scope="module")
def engine():
    found = containers.engine()
    if not found:
        pytest.skip("no container engine: set WORKBOOK_ENGINE, or see scripts/base_image.sh")
    assert containers.build(found), course.log_tail("build")
    return found


@pytest.mark.slow
async def test_a_file_written_in_the_container_appears_in_the_workspace(engine, lesson):
    folder = lesson.scratch()
    options = ["-i", "--rm", "--network=none", f"--volume={folder}:/workspace"]
    options += [*containers.user_options(engine, folder), "--env=MCP_TOKEN=kept-from-the-shell"]
    recipe = StdioServerParameters(
        command=engine,
        args=["run", *options, containers.IMAGE, "--real-shell"],
        env=containers.engine_settings(),
    )
    command = "python3 -c 'print(6 * 7)' > answer.txt; id -u; echo [$MCP_TOKEN]"
    async with await connect(recipe, timeout=180) as client:
        result = await client.call_tool("run_command", {"command": command})
    user, token = result.content[0].text.split()
    assert (folder / "answer.txt").read_text() == "42\n"
    assert int(user) != 0 and token == "[]"


CALL_FROM_INSIDE = """
import httpx2, json, os, time
http = httpx2.Client(base_url="http://127.0.0.1:8080", timeout=60)
for attempt in range(600):
    try:
        health = http.get("/health")
        break
    except httpx2.ConnectError:
        time.sleep(0.2)
params = {"name": "run_command", "arguments": {"command": "echo $((6 * 7))"}}
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
http.headers.update({"Accept": "application/json, text/event-stream"})
http.headers["Host"] = os.environ["ALLOWED_HOSTS"]
refused = http.post("/mcp", json=call)
http.headers["Authorization"] = "Bearer " + os.environ["MCP_TOKEN"]
print(json.dumps([health.text, refused.status_code, http.post("/mcp", json=call).text]))
"""


@pytest.mark.slow
def test_the_image_keeps_the_contract_with_the_settings_of_the_deploy_command(engine, capsys):
    """The container has no network, so its 0.0.0.0 is only its own loopback."""

    def do(*args):
        return subprocess.run([engine, *args], capture_output=True, text=True, timeout=240)

    [deploy] = printed_commands("deploy", capsys)
    flags = dict(word.split("=", 1) for word in deploy if "=" in word)
    settings = [f"--env={pair}" for pair in ("PORT=8080", *flags["--set-env-vars"].split(","))]
    start = ["--network=none", *settings, containers.IMAGE, *flags["--args"].split(",")]
    assert "Refusing to serve on 0.0.0.0" in do("run", "--rm", *start).stderr

    name = f"workbook-test-{uuid4().hex}"
    try:
        do("run", "--detach", f"--name={name}", f"--env=MCP_TOKEN={uuid4().hex}", *start)
        inside = do("exec", name, "/app/venv/bin/python", "-c", CALL_FROM_INSIDE)
        health, refused, answer = json.loads(inside.stdout)
        assert (health, refused) == ("ok", 401) and '"42\\n"' in answer
        do("stop", "--time=60", name)
        assert do("inspect", "--format={{.State.ExitCode}}", name).stdout.strip() == "0"
    finally:
        do("rm", "--force", name)


@pytest.mark.slow
def test_the_lesson_passes_its_exam_with_an_engine(engine):
    done = lessons.run(lessons.exam(lessons.read(LESSON)), timeout=600, WORKBOOK_ENGINE=engine)
    assert any(str(2**100) in lessons.printed(cell) for cell in done.cells)


DOCKERFILE = "FROM python\n{}\nCMD python server.py"
INSTALL = "COPY requirements.txt .\nRUN pip install -r requirements.txt"


@pytest.mark.parametrize(
    ("name", "answer", "passes"),
    [
        ("repaired_dockerfile", f"{INSTALL}\nRUN useradd app\nCOPY . .\nuser app", True),
        ("repaired_dockerfile", f"{INSTALL}\nCOPY server.py .\nUSER app", False),
        ("repaired_dockerfile", f"{INSTALL}\nCOPY server.py .\nUSER 0:0", False),
        ("repaired_dockerfile", f"USER 1000\n{INSTALL}\nCOPY server.py .", False),
        ("read_only_reviewer", "-i|--net|none|-v|{}:/workspace:ro,z", True),
        ("read_only_reviewer", "-i|--net=none|--mount=type=bind,src={},dst=/workspace,ro", True),
        ("read_only_reviewer", "-it|--net=none|-v|{}:/workspace:ro", False),
        ("read_only_reviewer", "-i|--net=none|--read-only|-v|{}:/workspace", False),
    ],
)
async def test_lesson_04s_checks_take_other_spellings_and_no_near_miss(
    lesson, name, answer, passes
):
    os.environ["WORKBOOK_LESSON"] = "04_docker"
    if name == "repaired_dockerfile":
        verdict = await check(name, DOCKERFILE.format(answer))
    else:
        verdict = await check(name, lambda project: answer.format(project).split("|"))
    assert verdict.passed == passes and "raised an error" not in verdict.headline, verdict
