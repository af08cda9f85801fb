import re
from collections.abc import Iterator
from typing import Any

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest

from workbook import launch
from workbook.checking import exercise, expect, require
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.traffic.view import wire


@exercise(hint="Catch ZoneInfoNotFoundError, ValueError and OSError, and return a sentence.")
async def unknown_zone(safe_time: Any) -> None:
    for zone in ("Europe/Atlantis", "/Lima"):
        said = str(safe_time(zone))
        named = zone in said and not re.search(r"\d\d:\d\d", said)
        require(f"the reply for {zone} is wrong", named, "a sentence with that name, no time", said)
    said = str(safe_time("America/Lima"))
    require("a real zone no longer works", re.search(r"\d\d:\d\d", said), "the time", said)


@exercise(hint="Keep task.context_id on self, and pass it to send.", seconds=60)
async def conversation(conversation_class: Any) -> None:
    agent = await launch("servers/a2a_agents/time_by_hand.py", name="checked_agent")
    try:
        ada, bob = conversation_class(agent.url), conversation_class(agent.url)
        answers = [await each.ask("And in Lima?") for each in (ada, bob, ada, bob, ada)]
    finally:
        agent.kill()
    require("ask does not return the answer", "Lima" in answers[-1], "its text", answers[-1])
    replies = [message for message in wire("SendMessage") if message.sender == agent.name]
    ids = [reply.body["result"]["task"]["contextId"] for reply in replies[-5:]]
    expect("three turns of one conversation used this many contexts", len(set(ids[::2])), 1)
    expect("two conversations used this many contexts", len(set(ids)), 2)


@exercise(hint="Give LlmAgent a description and tools, and to_a2a a host and port.", seconds=60)
async def own_agent(converter_app: Any) -> None:
    from google.adk.models import Gemini

    def convert(conversation: Conversation) -> Iterator[Part]:
        if "to_celsius" in [tool["name"] for tool in conversation["tools"]]:
            yield call("to_celsius", fahrenheit=113)
        else:
            yield {"text": "I have no such tool."}

    url = "http://127.0.0.1:4321"  # only a name: the requests go straight to the app
    with ScriptedModel(convert, "Done.") as double:
        app = converter_app(Gemini(client=double.client()), 4321)
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app))
        async with http, app.router.lifespan_context(app):
            card = await A2ACardResolver(http, url).get_agent_card()
            expect("the card's address is wrong", card.supported_interfaces[0].url.rstrip("/"), url)
            apt = re.search("temperature|celsius|fahrenheit", card.description, re.IGNORECASE)
            require("the card does not say what it is for", apt, "temperatures", card.description)
            client = await create_client(card, ClientConfig(httpx_client=http, streaming=False))
            message = new_text_message("Convert 113.", role=Role.ROLE_USER)
            await anext(client.send_message(SendMessageRequest(message=message)))
        tools = {tool["name"]: tool["description"] for tool in double.seen[0]["tools"]}
        require("a tool is missing", tools.get("to_celsius"), "to_celsius, with a docstring", tools)
        result = str(double.results()[0]["value"])
        require(
            "to_celsius(113) is wrong", re.search(r"\b45(\.0+)?(?!\.?\d)", result), "45", result
        )
