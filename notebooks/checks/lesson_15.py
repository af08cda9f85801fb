import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workbook import course, launch
from workbook.checking import exercise, expect, require
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.delegation import Team
from workbook.processes import Server
from workbook.traffic.view import wire


@asynccontextmanager
async def _two_clocks() -> AsyncIterator[tuple[Team, Server]]:
    """One process under two spellings of its address: time_by_hand and time_by_hand_2."""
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


@exercise(hint="Put the whole line in a try block, and return str(error).", seconds=60)
async def unknown_agent(try_delegating: Any) -> None:
    async with _two_clocks() as (team, agent):
        said = await try_delegating(team, "time_by_hand", "And in Lima?")
        require("a real agent no longer answers", "Lima" in said, "the time in Lima", said)
        said = await try_delegating(team, "oracle", "Will it rain?")
        require("the real agents are not listed", "time_by_hand" in said, "their names", said)
        agent.kill()
        said = await try_delegating(team, "time_by_hand", "And in Lima?")
        require("an agent that is down is not reported", agent.url in said, "its URL", said)


@exercise(hint="Read and write tool_context.state, with a key for each agent.", seconds=60)
async def remember_context(delegation_tool: Any) -> None:
    from google.adk.agents import LlmAgent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    def delegate_as_told(conversation: Conversation) -> Iterator[Part]:
        name = conversation["turns"][-1]["parts"][0].get("text")
        yield call("delegate_task", agent_name=name, message="Now?") if name else {"text": "Done."}

    one, two = "time_by_hand", "time_by_hand_2"
    async with _two_clocks() as (team, agent):
        with ScriptedModel(delegate_as_told) as double:
            model, tools = Gemini(client=double.client()), [delegation_tool(team)]
            runner = InMemoryRunner(LlmAgent(name="checked", model=model, tools=tools))
            for user, name in [("cy", one), ("di", one), ("cy", two), ("cy", one)]:
                await runner.run_debug(name, user_id=user, session_id=user, quiet=True)
    replies = [message for message in wire("SendMessage") if message.sender == agent.name]
    first, other_user, other_agent, again = (
        reply.body["result"]["task"]["contextId"] for reply in replies[-4:]
    )
    require("a second user got the first one's context", other_user != first, "a new one", first)
    require("a second agent got the first one's context", other_agent != first, "a new one", first)
    expect("a user came back to an agent, and the context differs", again, first)


@exercise(hint='Add own_name to a copy of received.get("delegatedBy", []).')
async def no_circles(next_metadata: Any) -> None:
    sent = next_metadata({}, "desk", "trains")
    expect("the first hop's metadata is wrong", sent, {"delegatedBy": ["desk"]})
    received = {"delegatedBy": ["desk"], "language": "fr"}
    sent = next_metadata(received, "trains", "bank")
    expect("the second hop's is wrong", sent, {"delegatedBy": ["desk", "trains"], "language": "fr"})
    expect("what was received has been changed", received["delegatedBy"], ["desk"])
    for target in ("desk", "trains", "bank"):
        try:
            outcome = repr(next_metadata(sent, "bank", target))
        except ValueError:
            outcome = "ValueError"
        expect(f"desk > trains > bank > {target} was allowed", outcome, "ValueError")
