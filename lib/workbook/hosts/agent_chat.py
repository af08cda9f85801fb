"""A conversation with the A2A agent at a URL."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from a2a.types import AgentCard
from pydantic import TypeAdapter, ValidationError

from workbook.errors import WorkbookError
from workbook.hosts.agent_http import Headers
from workbook.hosts.agent_replies import Thread
from workbook.hosts.connector import Connector
from workbook.hosts.discovery import fetch_card
from workbook.hosts.events import Event

FORMAT = 1
Advice = Callable[[Exception, int], Awaitable[str | None]]
"""Better words for a failure, given it and the `time.perf_counter_ns` of the message."""


class AgentChat:
    """It holds no connection, so there is nothing to close and any event loop can use it."""

    def __init__(
        self,
        url: str,
        headers: Headers | None = None,
        saved: dict[str, Any] | None = None,
        *,
        advice: Advice | None = None,
    ) -> None:
        self.url = url
        self.thread = Thread() if saved is None else _restore(saved)
        self._headers, self._advice = headers, advice
        self._connector: Connector | None = None

    async def card(self) -> AgentCard:
        return (await self._connect()).card

    async def send(self, text: str) -> AsyncIterator[Event]:
        """After an `input-required` status, the next text is the answer, in the same task."""
        connector, started = await self._connect(), time.perf_counter_ns()
        try:
            async with aclosing(connector.send(text, self.thread)) as events:
                async for event in events:
                    yield event
        except WorkbookError as error:
            if self._advice and (cause := await self._advice(error, started)):
                raise WorkbookError(cause) from None
            raise

    def save(self) -> dict[str, Any]:
        """JSON to give back as `saved`. It holds no headers."""
        return {"format": FORMAT, **asdict(self.thread)}

    async def _connect(self) -> Connector:
        if not self._connector:
            self._connector = Connector(await fetch_card(self.url, self._headers), self._headers)
        return self._connector


def _restore(saved: dict[str, Any]) -> Thread:
    try:
        thread = TypeAdapter(Thread).validate_python(saved)
    except ValidationError:
        raise WorkbookError("This saved conversation is damaged. Start a new one.") from None
    if saved.get("format") != FORMAT:
        raise WorkbookError(
            f"This saved conversation has format {saved.get('format')}, not {FORMAT}. "
            "Upgrade the workbook, or start a new one."
        )
    return thread
