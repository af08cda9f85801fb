import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp import StdioServerParameters

from workbook import connect, course, stdio, wire
from workbook.checking import exercise, expect, require
from workbook.stdio_servers import last_words
from workbook.trials import called, text_of


def _started(recipe: StdioServerParameters) -> Any:
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([recipe.command, *recipe.args], **pipes)


@exercise(hint="Send the notification, send tools/list, and receive one reply.")
async def older_handshake(tool_names: Callable[[Any], list[str]]) -> None:
    recipe = stdio("servers/mcp_servers/echo.py")
    before = {message.link for message in wire(cells=1000)}
    with _started(recipe) as process:
        names = tool_names(process)
    sent = [message for message in wire() if message.method and message.link not in before]
    methods = [message.method for message in sent]
    steps = ["initialize", "notifications/initialized", "tools/list"]
    expect("the server did not get the three messages", methods, steps)
    hint = "With an id it is a request, and gets a reply."
    require("the notification has an id", "id" not in sent[1].body, "no id", sent[1].body, hint)
    hint = 'Each item of ["result"]["tools"] is a dict with a "name".'
    expect("these are not the echo server's tools", names, ["echo"], hint)


@exercise(hint="Print to sys.stderr.")
async def quiet_stdout(recipe: StdioServerParameters) -> None:
    with _started(recipe) as process:
        # Wait for a line before saying goodbye, or a slow server is ended before it can greet.
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        print(json.dumps(ping), file=process.stdin, flush=True)
        first = process.stdout.readline()
        process.stdin.close()
        unasked = [line for line in [first, *process.stdout] if not line.startswith("{")]
    log = last_words(recipe)
    expect("the server wrote to stdout unasked", "".join(unasked), "")
    require("the greeting is not in the log", "Starting up" in log, "Starting up...", log)
    async with await connect(recipe) as client:
        await client.list_tools()


@exercise(hint="Resolve the path, then test it with is_relative_to(NOTES).")
async def narrow_tool(recipe: StdioServerParameters) -> None:
    with TemporaryDirectory(dir=course.lesson_folder()) as scratch:
        files = {"notes/a.txt": "milk", "notes/old/b..txt": "tea", "notes-private/c.txt": "secret"}
        for name, text in files.items():
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).write_text(text, encoding="utf-8")
        recipe = recipe.model_copy(update={"env": {"NOTES": str(Path(scratch, "notes"))}})
        absolute = str(Path(scratch, "notes-private", "c.txt"))

        async with await connect(recipe) as client:
            for name in ("../notes-private/c.txt", "old/../../notes-private/c.txt", absolute):
                result = await client.call_tool("read_note", {"name": name})
                step = f"{'an absolute path' if name == absolute else name} led out of the folder"
                require(step, result.is_error, "isError", text_of(result))
            for name, text in {"a.txt": "milk", "old/b..txt": "tea"}.items():
                result = await called(client, "read_note", name=name)
                expect(f"the note {name} is wrong", text_of(result), text)
