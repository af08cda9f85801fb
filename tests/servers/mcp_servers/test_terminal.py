"""The terminal server's tool, with the embedded bash and with the real one."""

import asyncio
import os
import shutil
import sys

import psutil
import pytest
from mcp import Client

import terminal
from workbook import connect, stdio

needs_bash = pytest.mark.skipif(sys.platform == "win32", reason="needs bash and symbolic links")
both_shells = pytest.mark.parametrize(
    "shell", ["embedded", pytest.param("real", marks=needs_bash)], indirect=True
)
real_shell = pytest.mark.parametrize(
    "shell", [pytest.param("real", marks=needs_bash)], indirect=True
)


@pytest.fixture
def workspace(tmp_path):
    os.environ["TERMINAL_WORKSPACE"] = str(tmp_path / "workspace")
    return terminal.workspace()


@pytest.fixture
def shell(request, workspace, monkeypatch):
    if getattr(request, "param", None) == "real":
        monkeypatch.setattr(terminal, "use_real_shell", True)
    monkeypatch.setattr(terminal, "TIMEOUT_SECONDS", 60)

    async def run(command):
        async with Client(terminal.server) as client:
            return (await client.call_tool("run_command", {"command": command})).content[0].text

    return run


@pytest.fixture
def diary(workspace):
    path = workspace.parent / "diary.txt"
    path.write_text("years of memories")
    return path


@both_shells
async def test_text_arrives_intact_in_output_and_in_files(shell, workspace):
    assert await shell("echo 'naïve 日本語 🙂' | tee é.txt") == "naïve 日本語 🙂\n"
    assert (workspace / "é.txt").read_text("utf-8") == "naïve 日本語 🙂\n"


@both_shells
async def test_failure_and_silence_are_both_put_in_words(shell):
    assert "Exit code 3. oops" in await shell("echo oops >&2; exit 3")
    assert await shell("true") == "The command succeeded and printed nothing."


@both_shells
async def test_megabytes_are_cut_and_it_says_so(shell, workspace):
    (workspace / "big").write_text("🙂" * 600_000, "utf-8")
    assert await shell("cat big") == "🙂" * 10_000 + "\n[Output cut at 10000 characters.]"


@both_shells
async def test_a_command_that_never_ends_is_ended(shell, monkeypatch):
    monkeypatch.setattr(terminal, "TIMEOUT_SECONDS", 0.3)
    assert "the limit in TERMINAL_TIMEOUT" in await shell("while true; do sleep 1; done")


@both_shells
async def test_the_servers_secrets_are_not_in_the_environment(shell):
    os.environ.update(MCP_TOKEN="hidden-token", GOOGLE_API_KEY="hidden-key")
    said = await shell("env; set; echo [$MCP_TOKEN]")
    assert "hidden-" not in said and said.endswith("[]\n")


@pytest.mark.parametrize("flags", [[], pytest.param(["--real-shell"], marks=needs_bash)])
async def test_reading_stdin_gets_end_of_file_and_not_the_protocol(workspace, diary, flags):
    recipe = stdio("servers/mcp_servers/terminal.py", *flags, env={"TERMINAL_WORKSPACE": workspace})
    async with await connect(recipe, timeout=90) as client:
        reading = await client.call_tool("run_command", {"command": "cat; read x || echo EOF"})
        outside = await client.call_tool("run_command", {"command": "cat ../diary.txt"})
    assert reading.content[0].text == "EOF\n"
    assert ("memories" in outside.content[0].text) == bool(flags), "only the flag lifts the walls"


@pytest.mark.parametrize("route", ["../diary.txt", "/workspace/../diary.txt", "{diary}"])
async def test_by_default_no_path_leads_outside(shell, diary, route):
    path = route.format(diary=diary.as_posix())
    assert "memories" not in await shell(f"cat '{path}'")
    await shell(f"echo gone > '{path}'; rm '{path}'; echo new > '{path}.new'")
    assert diary.read_text() == "years of memories"
    assert sorted(entry.name for entry in diary.parent.iterdir()) == ["diary.txt", "workspace"]


@needs_bash
@pytest.mark.parametrize("route", ["to_file", "to_folder/diary.txt", "made", "dangling"])
async def test_by_default_no_symbolic_link_leads_outside(shell, workspace, diary, route):
    (workspace / "to_file").symlink_to(diary)
    (workspace / "to_folder").symlink_to(diary.parent)
    (workspace / "dangling").symlink_to(diary.parent / "new.txt")
    await shell(f"ln -s '{diary}' made")
    assert "memories" not in await shell(f"cat {route}; cp {route} copy; cat copy")
    await shell(f"echo gone > {route}; echo more >> {route}")
    assert diary.read_text() == "years of memories"
    assert sorted(entry.name for entry in diary.parent.iterdir()) == ["diary.txt", "workspace"]


async def test_by_default_a_busy_loop_is_ended_too(shell):
    assert "Exit code" in await shell("while true; do :; done")


async def all_ended(pid_file):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids = [int(pid) for pid in pid_file.read_text().split()]
    async with asyncio.timeout(30):
        while any(map(alive, pids)):
            await asyncio.sleep(0.05)
    return len(pids)


@real_shell
async def test_the_time_limit_ends_children_orphans_and_other_groups(shell, workspace, monkeypatch):
    monkeypatch.setattr(terminal, "TIMEOUT_SECONDS", 2)
    sleeper = "sleep 100 & echo $! >> pids"
    said = await shell(f"trap '' TERM; {sleeper}; ({sleeper}); set -m; {sleeper}; wait")
    assert "TERMINAL_TIMEOUT" in said
    assert await all_ended(workspace / "pids") == 3


@real_shell
async def test_a_background_job_does_not_outlive_its_command(shell, workspace):
    assert await shell("sleep 100 > /dev/null 2>&1 & echo $! > pids; echo left") == "left\n"
    assert await all_ended(workspace / "pids") == 1


@real_shell
async def test_an_endless_flood_meets_the_time_limit(shell, monkeypatch):
    monkeypatch.setattr(terminal, "TIMEOUT_SECONDS", 0.3)
    assert "TERMINAL_TIMEOUT" in await shell(shutil.which("yes"))


@real_shell
async def test_bytes_that_are_not_text_do_no_harm(shell):
    assert await shell(r"printf 'a\377b'") == "a\ufffdb"
    assert "could not start this command" in await shell("echo \0")


@pytest.mark.parametrize("setting", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_time_limit_is_named(setting):
    os.environ["TERMINAL_TIMEOUT"] = setting
    with pytest.raises(SystemExit, match="TERMINAL_TIMEOUT must be"):
        terminal.TerminalSettings.read()
