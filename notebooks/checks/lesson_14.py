import asyncio
from typing import Any

import httpx
from a2a.types import AgentCard, AgentSkill

from workbook import WorkbookError, launch
from workbook.checking import exercise, expect, require
from workbook.hosts.connector import Connector
from workbook.hosts.discovery import fetch_card
from workbook.hosts.events import Text


@exercise(hint="Keep a card if any tag of any of its skills equals the tag, in lower case.")
async def with_tag(find: Any) -> None:
    def card(name: str, *tags: list[str]) -> AgentCard:
        return AgentCard(name=name, skills=[AgentSkill(tags=each) for each in tags])

    cards = [
        card("trains", ["travel"], ["tickets", "travel"]),
        card("hotels", ["beds"], ["Travel"]),
        card("bank", ["travel-money"]),
        card("idle"),
    ]
    for tag, names in {"travel": ["hotels", "trains"], "BEDS": ["hotels"], "food": []}.items():
        expect(f"the agents with the tag {tag!r} are wrong", sorted(find(cards, tag)), names)


@exercise(hint="Give every fetch to one asyncio.gather, with return_exceptions=True.")
async def fetch_all(fetch: Any) -> None:
    waiting = most_at_once = 0

    async def agents(request: httpx.Request) -> httpx.Response:
        nonlocal waiting, most_at_once
        waiting += 1
        most_at_once = max(most_at_once, waiting)
        await asyncio.sleep(0.02)
        waiting -= 1
        name = request.url.host.removesuffix(".test")
        if name == "down":
            raise httpx.ConnectError("All connection attempts failed")
        if name == "website":
            return httpx.Response(200, text="<h1>Welcome</h1>")
        return httpx.Response(200, json={"name": name})

    urls = [f"http://{name}.test" for name in ("trains", "down", "hotels", "website")]
    async with httpx.AsyncClient(transport=httpx.MockTransport(agents)) as http:
        cards, errors = await fetch(http, urls)
    names = {key: card.name for key, card in cards.items()}
    expect("the healthy agents' cards are wrong", names, {"trains": "trains", "hotels": "hotels"})
    expect("the URLs with errors are wrong", sorted(errors), urls[1::2])
    cause = str(errors[urls[1]])
    require("an error has lost its cause", "attempts failed" in cause, "the exception", cause)
    expect("the number of requests under way at once is wrong", most_at_once, len(urls))


@exercise(hint="Keep the threads in a dict on self, with (user, name) as the key.", seconds=60)
async def switchboard(switchboard_class: Any) -> None:
    cafe = await launch(
        "servers/a2a_agents/cafe_agent.py", name="checked", env={"STEP_SECONDS": "0"}
    )
    try:
        card = await fetch_card(cafe.url)
        board = switchboard_class({"north": Connector(card), "south": Connector(card)})
        orders = [("cy", "north", "latte"), ("di", "north", "tea"), ("cy", "south", "tea")]
        for user, name, drink in orders:
            state = (await board.send(user, name, f"A {drink}"))[-1].state
            expect(f"{user}'s first order at {name} joined another task", state, "input-required")
        for user, name, drink in orders:
            try:
                events = await board.send(user, name, "Large")
                got = "".join(event.text for event in events if isinstance(event, Text))
            except WorkbookError as error:
                got = str(error)
            step = f"{user} answered 'Large' at {name}, and did not get the drink"
            require(step, f"large {drink}" in got, f"a large {drink}", got)
    finally:
        cafe.kill()
