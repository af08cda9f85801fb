"""`workbook chat`: talk to a model with a config's tools, or to an A2A agent."""

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from workbook.base.screen import say
from workbook.errors import WorkbookError
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.you import desk
from workbook.gateway.you.seats import Terminal, You
from workbook.hosts.events import Artifact, Chat, Event, Status, Text, ToolCall, ToolResult
lazy from workbook.cli.tools import ctrl_c_exits, log_to_file, report_failures
lazy from workbook.gateway.advice import why_an_agent_failed
lazy from workbook.gateway.choice import use_or_share_model
lazy from workbook.hosts.agent_chat import AgentChat
lazy from workbook.hosts.config import load_config
lazy from workbook.hosts.servers import ServerPool
lazy from workbook.hosts.tool_chat import ToolChat

SHOWN_CHARACTERS = 1000
QUIT = ("quit", "exit", "/quit", "/exit")


def main(config: Path | None, agent: str | None) -> int:
    # One loop for the whole chat, so connections last; it rests while we wait for the keyboard.
    with asyncio.Runner() as runner, ExitStack() as closing:
        try:
            chat = _with_tools(config, runner, closing) if config else _with_agent(agent, runner)
        except WorkbookError as error:
            say(str(error), "red", aside=True)
            return 1
        typing = sys.stdin.isatty()
        you, seat = You(), Terminal(_read_typed if typing else _read_piped)
        for message in _typed() if typing else _piped():
            try:
                runner.run(_answer(chat, message, partial(you.play, seat=seat)))
            except WorkbookError as error:
                say(str(error), "red", aside=True)
                if not typing:
                    return 1  # the lines that follow may rely on this one
            except KeyboardInterrupt:
                if not typing:
                    raise
                say("Stopped.", "dim", aside=True)
    return 0


def _with_tools(config: Path, runner: asyncio.Runner, closing: ExitStack) -> Chat:
    pool = ServerPool(load_config(config))
    log_to_file()
    say(f"Model: {use_or_share_model()}", "dim", aside=True)

    @closing.callback
    def close() -> None:
        with ctrl_c_exits():
            runner.run(pool.close())

    with ctrl_c_exits():
        runner.run(pool.connect())
    report_failures(pool)
    if len(pool.failures) == len(pool.status()):
        raise WorkbookError(f"No server in {config.name} could be reached.")
    say(repr(pool), "dim", aside=True)
    return ToolChat(pool)


def _with_agent(url: str | None, runner: asyncio.Runner) -> Chat:
    chat = AgentChat(url or "", advice=why_an_agent_failed)
    card = runner.run(chat.card())
    say(f"Talking to {card.name}: {card.description}", "dim", aside=True)
    return chat


def _typed() -> Iterator[str]:
    with suppress(ImportError):  # arrow keys and history; Windows has them without it
        import readline  # noqa: F401
    say("Type a message, or quit. Ctrl-C stops an answer.", "dim", aside=True)
    with suppress(EOFError):
        while (line := input("> ").strip()).lower() not in QUIT:
            if line:
                yield line


def _piped() -> Iterator[str]:
    for raw in sys.stdin.buffer:
        line = raw.decode("utf-8-sig", errors="replace").strip()
        if line.lower() in QUIT:
            return
        if line:
            say(f"> {line}", "bold")
            yield line


def _read_typed(question: str) -> str:
    """The event loop's own handler would leave Ctrl-C waiting for Enter."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(question)
    finally:
        signal.signal(signal.SIGINT, usual)


def _read_piped(question: str) -> str:
    if not (raw := sys.stdin.buffer.readline()):
        raise EOFError
    line = raw.decode("utf-8-sig", errors="replace").strip()
    say(question + line, "bold")
    return line


async def _answer(chat: Chat, message: str, play: Callable[[Conversation], Part]) -> None:
    """`play` takes the turns of a model that is set to `you`, however many agents away it is."""
    mid_line = False
    if pool := getattr(chat, "pool", None):
        await pool.refresh()
    attending = asyncio.create_task(desk.attend(play))
    await asyncio.sleep(0)
    try:
        async for event in chat.send(message):
            if isinstance(event, Text):
                say(event.text, end="")
                mid_line = not event.text.endswith("\n") if event.text else mid_line
            else:
                say("\n" * mid_line + _activity(event), "dim")
                mid_line = False
    finally:
        attending.cancel()
        await asyncio.wait([attending])
        say("\n" * mid_line, end="")


def _activity(event: Event) -> str:
    """Indented, so that nothing a tool returns can pass for a prompt or an answer."""
    match event:
        case ToolCall(name, arguments):
            text = f"calls {name} {json.dumps(arguments, ensure_ascii=False)}"
        case ToolResult(_, result, failed):
            text = f"{'fails' if failed else 'gets '} {result}"
        case Status(state, said):
            text = f"[{state}] {said}"
        case Artifact(name, data):
            text = f"[{name}] {json.dumps(data, ensure_ascii=False, default=repr)}"
    if isinstance(event, ToolResult) and len(text) > SHOWN_CHARACTERS:
        text = f"{text[:SHOWN_CHARACTERS]} [and {len(text) - SHOWN_CHARACTERS:,} more characters]"
    return "  " + text.rstrip().replace("\n", "\n" + " " * 8)
