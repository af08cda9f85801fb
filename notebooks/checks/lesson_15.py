import json
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from workbook import launch
from workbook.base import course
from workbook.checking import NotYet, exercise, expect, require
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.delegation import Team
from workbook.processes.launching import LaunchedServer
from workbook.traffic.view import wire

ONE, TWO = "time_by_hand", "time_by_hand_2"


class Bug(Exception):
    """An error that is not a WorkbookError."""


@asynccontextmanager
async def _two_clocks() -> AsyncIterator[tuple[Team, LaunchedServer]]:
    """One process under two spellings of its address, which makes it two agents."""
    agent = await launch("servers/a2a_agents/time_by_hand.py", name="checked_agent")
    try:
        with TemporaryDirectory(dir=course.lesson_folder()) as folder:
            registry = Path(folder, "registry.json")
            registry.write_text(json.dumps([agent.url, f"localhost:{agent.port}"]), "utf-8")
            team = Team(registry)
            await team.refresh()
            yield team, agent
    finally:
        agent.kill()


@exercise(hint="The error already holds the right words. When can each kind be raised?", seconds=60)
async def unknown_agent(try_delegating: Any) -> None:
    async with _two_clocks() as (team, agent):

        async def tried(step: str, name: str, city: str, *wanted: str) -> None:
            said = await try_delegating(team, name, f"And in {city}?")
            is_right = isinstance(said, str | dict) and all(each in str(said) for each in wanted)
            require(step, is_right, f"text that names {' and '.join(wanted)}", said)

        for name, city in [(ONE, "Lima"), (TWO, "Oslo")]:
            await tried("a real agent's answer is not returned", name, city, city)
        for name in ("oracle", "clock"):
            await tried("the message about an unknown agent is lost", name, "Lima", name, TWO)
        agent.kill()
        await tried("an agent that is down is not reported", ONE, "Lima", agent.url)

        with patch.object(team, "delegate", side_effect=Bug("not a WorkbookError")):
            try:
                said = await try_delegating(team, ONE, "And in Lima?")
            except Bug:
                return
        raise NotYet("another kind of error was hidden", "that error, raised", repr(said))


def _delegate_as_told(conversation: Conversation) -> Iterator[Part]:
    """The model's part: a prompt is an agent's name, a space, and the message for it."""
    name, _, message = conversation["turns"][-1]["parts"][0].get("text", "").partition(" ")
    yield call("delegate_task", agent_name=name, message=message) if name else {"text": "Done."}


def _context_ids(agent: LaunchedServer, since: int) -> tuple[str, str]:
    """The id in the one message that the agent has had since then, and the id in its reply."""
    replies = [m for m in wire("SendMessage") if m.sender == agent.name and m.time > since]
    expect("the number of messages that reached the agent is wrong", len(replies), 1)
    assert replies[0].request
    sent = replies[0].request.body["params"]["message"].get("contextId", "")
    return sent, replies[0].body["result"]["task"]["contextId"]


@exercise(hint="What outlasts one call, and how will you tell two agents apart in it?", seconds=60)
async def remember_context(delegation_tool: Any) -> None:
    from google.adk.agents import LlmAgent
    from google.adk.models import Gemini
    from google.adk.runners import Runner
    from google.adk.sessions import InMemorySessionService

    visits = [
        ("a first request", "cy", "monday", ONE, "Lima"),
        ("a user's second request to an agent", "cy", "monday", ONE, "Oslo"),
        ("a second user", "di", "tuesday", ONE, "Rome"),
        ("a second agent", "cy", "monday", TWO, "Cairo"),
        ("a user's new session", "cy", "friday", ONE, "Seoul"),
        ("a return to the first agent", "cy", "monday", ONE, "Paris"),
        ("a return to the second agent", "cy", "monday", TWO, "Dubai"),
    ]
    sessions: Any = InMemorySessionService()
    contexts: dict[tuple[str, str], str] = {}
    async with _two_clocks() as (team, agent):
        with ScriptedModel(_delegate_as_told) as double:
            model = Gemini(client=double.client())
            for who, user, session, name, city in visits:
                # A new tool each time, as after a restart: only the session lasts.
                caller = LlmAgent(name="checked", model=model, tools=[delegation_tool(team)])
                runner = Runner(app_name="checked", agent=caller, session_service=sessions)
                started, prompt = time.perf_counter_ns(), f"{name} And in {city}?"
                await runner.run_debug(prompt, user_id=user, session_id=session, quiet=True)

                sent, given = _context_ids(agent, started)
                expect(f"{who} had the wrong context id", sent, contexts.get((session, name), ""))
                contexts[session, name] = given
                got = double.results()[-1]["value"]
                require("the reply is not returned", city in str(got), f"the time in {city}", got)
                kept = await sessions.get_session(
                    app_name="checked", user_id=user, session_id=session
                )
                stored = json.dumps(kept.state, default=_not_json)
                step = "the context id is not in the session's state"
                require(step, given in stored, f"{given!r} among its values", kept.state)


def _not_json(value: object) -> None:
    raise NotYet("the session's state cannot be saved", "only JSON", repr(value))


@exercise(hint="Which agents will have handled the request by the time the target gets it?")
async def no_circles(next_metadata: Any) -> None:
    allowed: list[tuple[dict[str, Any], str, str]] = [
        ({}, "desk", "trains"),
        ({"language": "fr"}, "desk", "trains"),
        ({"delegatedBy": ["trains"], "trace": {"id": 7}}, "desk", "bank"),
        ({"delegatedBy": ["help_desk", "bank"]}, "desk_2", "desk"),
        ({"delegatedBy": ["e", "d", "c", "b"]}, "a", "bank"),
    ]
    for received, own_name, target in allowed:
        step, given = f"next_metadata{received, own_name, target}", deepcopy(received)
        sent = json.loads(json.dumps(next_metadata(given, own_name, target), default=repr))
        chain = [*received.get("delegatedBy", []), own_name]
        expect(f"{step} is wrong", sent, received | {"delegatedBy": chain})
        expect(f"{step} changed what it received", given, received)

    for circle in ("desk trains bank desk", "desk trains bank trains", "desk bank bank", "me me"):
        *earlier, own_name, target = circle.split()
        try:
            sent = next_metadata({"delegatedBy": earlier} if earlier else {}, own_name, target)
        except ValueError:
            continue
        raise NotYet(f"{circle.replace(' ', ' > ')} was allowed", "a ValueError", repr(sent))
