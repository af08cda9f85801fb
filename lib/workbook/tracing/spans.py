"""Spans as the collector reports them."""

import asyncio
import time
from dataclasses import dataclass, field

import httpx

from workbook.errors import WorkbookError, describe

POLL_SECONDS = 0.1
PROTOCOL_ATTRIBUTES = {"mcp.method.name": "MCP", "a2a.method.name": "A2A"}


@dataclass(frozen=True)
class Span:
    id: str
    parent: str
    """The id of the span that this one is a part of. Empty for a trace's root."""
    service: str
    name: str
    start: float
    end: float
    """Like `start`, in seconds since 1970."""
    trace_id: str = ""
    library: str = ""
    kind: str = "internal"
    failed: bool = False
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def protocol(self) -> str | None:
        """MCP or A2A, if the span is one side of a request."""
        return next((v for key, v in PROTOCOL_ATTRIBUTES.items() if key in self.attributes), None)


async def fetch_trace(collector_url: str, trace_id: int, seconds: float = 10) -> list[Span]:
    """A trace's spans, earliest first. Each process sends its own, so wait for the stragglers."""
    deadline = time.monotonic() + seconds
    async with httpx.AsyncClient(params={"trace": f"{trace_id:032x}"}, timeout=30) as http:
        while True:
            try:
                reply = (await http.get(f"{collector_url}/spans")).raise_for_status()
            except httpx.HTTPError as error:
                raise WorkbookError(
                    f"The collector at {collector_url} did not answer: {describe(error)}\n"
                    "Run the cell that launches it."
                ) from None
            spans = sorted((Span(**each) for each in reply.json()), key=lambda span: span.start)
            if spans and (not loose_ends(spans) or time.monotonic() > deadline):
                return spans
            if time.monotonic() > deadline:
                raise WorkbookError(
                    f"No span of trace {trace_id:032x} reached the collector in {seconds:g} s. "
                    "A span is sent only once it has ended, and only if a tracer provider is set."
                )
            await asyncio.sleep(POLL_SECONDS)


def loose_ends(spans: list[Span]) -> list[Span]:
    """Spans whose parent is missing, and requests of which no server has reported its side."""
    ids, parents = {"", *(span.id for span in spans)}, {span.parent for span in spans}
    return [
        span
        for span in spans
        if span.parent not in ids
        or (span.protocol and span.kind == "client" and span.id not in parents)
    ]
