import asyncio
import json
from types import SimpleNamespace
from typing import Any

import httpx
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Tracer, get_current_span

from workbook.checking import exercise, expect, require
from workbook.tracing.spans import Span
from workbook.tracing.waterfall import rows_of

PLANTED_IN = "time_agent"


def _recording_tracer() -> tuple[Tracer, InMemorySpanExporter]:
    provider, finished = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(finished))
    return provider.get_tracer("check"), finished


@exercise(hint="Look for the longest solid bar that is not the model's, and read its service.")
async def find_the_delay(culprit: str, spans: list[Span]) -> None:
    services = sorted({span.service for span in spans})
    require("no such service is in the trace", culprit in services, " or ".join(services), culprit)
    own = max(
        row.own_seconds
        for row in rows_of(spans)
        if row.span.service == culprit and not row.span.name.startswith("generate_content")
    )
    found = f"at most {1000 * own:.0f} ms of own time in one span"
    require(f"the delay is not in {culprit}", culprit == PLANTED_IN, "a second of own time", found)


@exercise(hint='Do the look-up inside `with tracer.start_as_current_span("load orders") as span:`.')
async def own_span(load_orders: Any) -> None:
    for orders in (["kettle", "mug", "spoon"], []):
        await _try_look_up(load_orders, orders)


async def _try_look_up(load_orders: Any, orders: list[str]) -> None:
    tracer, finished = _recording_tracer()
    current = []

    async def orders_of(email: str) -> list[str]:
        current.append(getattr(get_current_span(), "name", "no span"))
        await asyncio.sleep(0)
        return orders

    returned = await load_orders(tracer, SimpleNamespace(orders_of=orders_of), "grace@example.com")
    expect("the orders did not come back", returned, orders)
    spans = finished.get_finished_spans()
    expect("the finished spans are wrong", [span.name for span in spans], ["load orders"])
    expect("the look-up did not run inside the span", current, ["load orders"])
    attributes = dict(spans[0].attributes or {})
    hint = 'Call span.set_attribute("orders.count", ...) before the with block ends.'
    expect("orders.count is wrong", attributes.get("orders.count"), len(orders), hint)
    private = "grace" not in spans[0].to_json()
    hint = "Leave the email out of the span's name, attributes and events."
    require("the span holds the customer's address", private, "no address", attributes, hint)


@exercise(hint="Put the headers in a dict, call inject on it, and then send it.")
async def pass_the_context(post_traced: Any) -> None:
    tracer, _ = _recording_tracer()
    requests: list[httpx.Request] = []

    def agent(request: httpx.Request) -> httpx.Response:
        requests.append(request)
        return httpx.Response(200)

    async with httpx.AsyncClient(transport=httpx.MockTransport(agent), trust_env=False) as http:
        for number in (1, 2):
            with tracer.start_as_current_span("caller") as span:
                await post_traced(http, "http://127.0.0.1/", {"id": number})
            expect("the number of requests is wrong", len(requests), number)
            headers, trace_id = requests[-1].headers, f"{span.get_span_context().trace_id:032x}"
            sent, wanted = headers.get("traceparent"), f"a traceparent header with {trace_id}"
            require("the request does not name its trace", trace_id in (sent or ""), wanted, sent)
            expect("the A2A-Version header is lost", headers.get("A2A-Version"), "1.0")
            expect("the body has changed", json.loads(requests[-1].content), {"id": number})


@exercise(hint="Sort the children by start, and keep the latest moment that is already covered.")
async def own_time(measure: Any) -> None:
    cases: list[tuple[list[tuple[int, int]], int]] = [
        ([], 10),
        ([(11, 13), (15, 18)], 5),
        ([(11, 15), (13, 17)], 4),
        ([(16, 19), (11, 18), (12, 13)], 2),
        ([(18, 25), (26, 30)], 8),
    ]
    span, stranger = Span("a", "", "host", "parent", 10, 20), Span("z", "y", "host", "other", 0, 30)
    for times, wanted in cases:
        children = [Span(f"c{start}", "a", "agent", "child", start, end) for start, end in times]
        got = measure(span, [stranger, *children, span])
        expect(f"for a span from 10 to 20 with children at {times}, it is wrong", got, wanted)
