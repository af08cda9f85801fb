"""The agents that a host can hand work to, kept in step with its registry."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from a2a.types import AgentCard

from workbook.errors import WorkbookError
from workbook.hosts.agent_http import Headers
from workbook.hosts.agent_replies import Thread
from workbook.hosts.connector import Connector
from workbook.hosts.discovery import Roster, Unreachable, read_registry, try_card
from workbook.hosts.events import Event
from workbook.hosts.limits import Limits

CARD_LIFE_SECONDS = 60.0
RETRY_FACTOR = 10  # a refused connection is tried again at once, and a silent agent seldom


class Team:
    def __init__(self, registry: Path, own_name: str = "", headers: Headers | None = None) -> None:
        self.connectors: dict[str, Connector] = {}
        self.online: list[str] = []
        self.unreachable: list[Unreachable] = []
        self._registry, self._own_name, self._headers = registry, own_name, headers
        self._cards: dict[str, AgentCard] = {}
        self._failures: dict[str, Unreachable] = {}
        self._due: dict[str, float] = {}
        self._refreshing = asyncio.Lock()

    async def refresh(self, everyone: bool = False) -> None:
        """Read the registry again, and fetch the cards that are new, old or missing.

        An agent that has gone down keeps its place, so a request for it is told that it is down.
        """
        async with self._refreshing:
            urls, now = read_registry(self._registry), time.monotonic()
            due = [url for url in urls if everyone or self._due.get(url, now) <= now]
            await asyncio.gather(*map(self._fetch, due))
            cards = Roster.of(self._cards[url] for url in urls if url in self._cards).cards
            cards.pop(self._own_name, None)
            self.connectors = {name: Connector(card, self._headers) for name, card in cards.items()}
            up = [self._cards[url] for url in urls if url not in self._failures]
            self.online = [name for name, card in cards.items() if card in up]
            self.unreachable = [self._failures[url] for url in urls if url in self._failures]

    def delegate(
        self, name: str, text: str, thread: Thread, chain: Sequence[str] = ()
    ) -> AsyncGenerator[Event]:
        """`chain` names the agents that the request passed through before it reached this one."""
        if name not in self.connectors:
            raise WorkbookError(self.no_such_agent(name))
        chain = [*chain, self._own_name or "client"]
        if len(chain) > (depth := Limits.read().WORKBOOK_MAX_DEPTH):
            raise WorkbookError(
                f"Stopped after {depth:g} delegations: {' > '.join([*chain, name])}. "
                "If that is no circle, raise WORKBOOK_MAX_DEPTH."
            )
        return self.connectors[name].send(text, thread, chain)

    def no_such_agent(self, name: str) -> str:
        known = (
            f"There is no agent {name!r}. The agents are: {', '.join(self.connectors) or 'none'}."
        )
        return "\n".join([known, *map(str, self.unreachable)])

    async def _fetch(self, url: str) -> None:
        started = time.monotonic()
        result = await try_card(url, self._headers)
        now = time.monotonic()
        if isinstance(result, Unreachable):
            self._failures[url], self._due[url] = result, now + RETRY_FACTOR * (now - started)
        else:
            self._cards[url], self._due[url] = result, now + CARD_LIFE_SECONDS
            self._failures.pop(url, None)
