import psutil
import pytest

from kernels import MCP_SERVER, lesson_kernel

SAY = "(await client.call_tool('say')).content[0].text"


@pytest.fixture(scope="module")
def kernel():
    with lesson_kernel() as running:
        yield running


def test_an_edited_cell_serves_a_held_connection_and_survives_an_interrupt(kernel):
    kernel.run("%%server demo\n" + MCP_SERVER.format(answer="'first'"))
    assert kernel.run(f"client = await connect(demo); {SAY}") == "'first'"
    kernel.run("%%server demo\n" + MCP_SERVER.format(answer="'second'"))
    sleep = "import time; print('asleep', flush=True); time.sleep(100)"
    shown = kernel.run(sleep, lambda text: text == "asleep\n" and kernel.manager.interrupt_kernel())
    assert "KeyboardInterrupt" in shown
    assert kernel.run(SAY) == "'second'"


def test_an_edited_stdio_cell_serves_a_held_connection(kernel):
    program = MCP_SERVER.rpartition("server.run")[0] + "server.run()"
    kernel.run("%%server piped --stdio\n" + program.format(answer="'first'"))
    assert kernel.run(f"client = await connect(piped); {SAY}") == "'first'"
    edited = program.format(answer="os.environ['WORD']")
    kernel.run("%%server piped --stdio --env 'WORD=a b'\n" + edited)
    assert kernel.run(SAY) == "'a b'"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%%server broken\nx = 1\ndef f(:\n", ["line 3", "SyntaxError"]),
        ("%%server broken\nx = 1\n1 / 0\n", ["line 3", "ZeroDivisionError", "exited with code 1"]),
        ("%%server broken\nx = 1\n", ["exited with code 0", "running the server"]),
        ("%%server my-server\nx = 1\n", ["not a Python variable name", "%%server NAME"]),
        ("await launch('nowhere.py')", ["nowhere.py does not exist"]),
        ("await check('divide')", ["no exercise 'divide'", "multiply"]),
    ],
)
def test_a_mistake_gets_a_short_message(kernel, cell, expected):
    shown = kernel.run(cell)
    assert all(words in shown for words in expected), shown
    assert len(shown.splitlines()) <= 8


def test_connections_close_in_any_order_and_twice(kernel):
    echo = "await connect(stdio('servers/mcp_servers/echo.py'))"
    kernel.run(f"a = {echo}")
    kernel.run(f"b = {echo}")
    assert kernel.run("await a.close(); await a.close()") == ""
    assert kernel.run("(await b.call_tool('echo', {'text': 'é'})).content[0].text") == "'é'"
    assert "Run its connect(...) cell again" in kernel.run("await a.list_tools()")
    assert kernel.run("await b.close()") == ""


def test_a_miss_under_adk_is_a_few_lines_and_undoing_the_edit_mends_it(kernel):
    shown = kernel.run("""
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
await InMemoryRunner(LlmAgent(name="a", model=lesson.model)).run_debug("Unheard of.", quiet=True)
""")
    assert shown.startswith("No recording answers this") and len(shown.splitlines()) <= 10, shown

    kernel.run("from google import genai; gemini = genai.Client()")
    ask = "gemini.models.generate_content(model=lesson.model, contents={!r}).text"
    recorded = kernel.run(ask.format("In one sentence, what is JSON?"))
    edited = kernel.run(ask.format("In one sentence, what is YAML?"))
    assert "the prompt differs" in edited and "what is JSON?" in edited
    assert kernel.run(ask.format("In one sentence, what is JSON?")) == recorded
    assert "replayed from a recording of SmolLM3" in recorded


@pytest.mark.parametrize(
    "stuck", ["while True: pass", "time.sleep(1000)", "await asyncio.sleep(1000)"]
)
def test_an_answer_that_hangs_is_stopped_and_the_kernel_lives(kernel, stuck):
    shown = kernel.run(f"""
import asyncio, time
from workbook.deadline import Overdue, deadline
try:
    async with deadline(0.1):
        {stuck}
except Overdue:
    print("stopped")
""")
    assert shown == "stopped\n"
    assert kernel.run("await asyncio.sleep(0, 42)") == "42"


def test_nothing_outlives_a_killed_kernel():
    with lesson_kernel() as kernel:
        kernel.run("%%server demo\n" + MCP_SERVER.format(answer="'hi'"))
        kernel.run("client = await connect(stdio('servers/mcp_servers/echo.py'))")
        process = psutil.Process(int(kernel.run("import os; os.getpid()")))
        children = process.children(recursive=True)
        assert len(children) >= 4  # the server, its standby, the relay and the stdio server
        process.kill()
        _, left = psutil.wait_procs(children, timeout=5)
        assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
