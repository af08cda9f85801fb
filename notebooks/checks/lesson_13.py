import os
import re
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest

from workbook import launch
from workbook.checking import exercise, expect, require
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.traffic.view import wire


@exercise(hint="Try `current_time` on a few bad names. It has more than one way to fail.")
async def unknown_zone(safe_time: Any) -> None:
    with patch.dict(os.environ, FIXED_TIME="2031-07-01T18:47:00+00:00"):
        for zone in ("Europe/Atlantis", "/Lima", "Pacific"):
            said = safe_time(zone)
            named = isinstance(said, str) and zone in said and ":47" not in said
            step = f"the reply for {zone!r} is wrong"
            require(step, named, "a sentence with that name, and no time", said)
        for zone, time in {"America/Lima": "13:47", "Asia/Kolkata": "00:17"}.items():
            said = safe_time(zone)
            require(f"the time in {zone} is wrong", time in str(said), f"text with {time}", said)


@exercise(hint="What must the second request carry, and where does it first appear?", seconds=60)
async def conversation(conversation_class: Any) -> None:
    agent = await launch("servers/a2a_agents/time_by_hand.py", name="checked_agent")
    try:
        ada, bob = conversation_class(agent.url), conversation_class(agent.url)
        turns = [(ada, "Lima"), (bob, "Oslo"), (ada, "Cairo"), (bob, "Seoul"), (ada, "Dakar")]
        for talk, city in turns:
            said = await talk.ask(f"And in {city}?")
            answered = isinstance(said, str) and re.fullmatch(rf"It is \S+ in {city}\.", said)
            require("ask does not return the agent's answer", answered, f"the time in {city}", said)
    finally:
        agent.kill()
    messages = list(wire("SendMessage"))
    replies = [message for message in messages if message.sender == agent.name]
    ids = [reply.body["result"]["task"]["contextId"] for reply in replies[-5:]]
    expect("three turns of one conversation used this many contexts", len(set(ids[::2])), 1)
    expect("two conversations used this many contexts", len(set(ids)), 2)
    first = [message for message in messages if message.receiver == agent.name][-5]
    chosen = first.body["params"]["message"].get("contextId")
    require("the first ask did not let the agent choose", not chosen, "no contextId", chosen)


@exercise(hint="Compare with `agent` and with the `automatic` server, line by line.", seconds=60)
async def own_agent(converter_app: Any) -> None:
    from google.adk.models import Gemini

    temperatures = {113: 45, 100: 37.8, 14: -10}

    def convert(conversation: Conversation) -> Iterator[Part]:
        if "to_celsius" in [tool["name"] for tool in conversation["tools"]]:
            yield from (call("to_celsius", fahrenheit=degrees) for degrees in temperatures)
        else:
            yield {"text": "I have no such tool."}

    with ScriptedModel(convert, "Done.") as double:
        for port in (4321, 8765):
            url = f"http://127.0.0.1:{port}"  # only a name: the requests go straight to the app
            await _ask(converter_app(Gemini(client=double.client()), port), url)
    require("the agent has another model", double.seen, "a request to `model`", "none")
    tools = {tool["name"]: tool["description"] for tool in double.seen[0]["tools"]}
    require("a tool is missing", tools.get("to_celsius"), "to_celsius, with a docstring", tools)
    results = [str(result["value"]) for result in double.results()]
    require("the model got no results", len(results) == 3, "one for each call", results)
    for (degrees, celsius), result in zip(temperatures.items(), results, strict=True):
        numbers = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", result)]
        near = any(abs(number - celsius) < 0.5 for number in numbers)
        require(f"to_celsius({degrees}) is wrong", near, f"about {celsius}", result)


async def _ask(app: Any, url: str) -> None:
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app))
    async with http, app.router.lifespan_context(app):
        card = await A2ACardResolver(http, url).get_agent_card()
        expect("the card's address is wrong", card.supported_interfaces[0].url.rstrip("/"), url)
        apt = re.search("temperature|celsius|fahrenheit|degree|°", card.description, re.IGNORECASE)
        require("the card does not say what it is for", apt, "temperatures", card.description)
        client = await create_client(card, ClientConfig(httpx_client=http, streaming=False))
        message = new_text_message("Convert these.", role=Role.ROLE_USER)
        await anext(client.send_message(SendMessageRequest(message=message)))
