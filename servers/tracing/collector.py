"""A small OpenTelemetry collector, on loopback. It keeps the latest spans in memory.

POST /v1/traces takes OTLP over HTTP, as uncompressed protobuf. GET /spans gives the spans back as
JSON, and GET /spans?trace=ID those of one trace.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import uvicorn
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from workbook.base.settings import port_or

KEPT_SPANS = 20_000
BATCH_BYTES = 4_000_000
PROTOBUF = "application/x-protobuf"
KINDS = {Span.SPAN_KIND_CLIENT: "client", Span.SPAN_KIND_SERVER: "server"}

spans: deque[dict[str, Any]] = deque(maxlen=KEPT_SPANS)


async def receive(request: Request) -> Response:
    if request.headers.get("content-type") != PROTOBUF or "content-encoding" in request.headers:
        return Response(f"Send {PROTOBUF}, uncompressed.", 415)
    body = b""
    async for piece in request.stream():
        body += piece
        if len(body) > BATCH_BYTES:
            return Response(f"A batch may have {BATCH_BYTES:,} bytes.", 413)
    try:
        spans.extend(unpack(ExportTraceServiceRequest.FromString(body)))
    except DecodeError:
        return Response("The body is not an OTLP ExportTraceServiceRequest.", 400)
    return Response(media_type=PROTOBUF)


async def report(request: Request) -> Response:
    wanted = request.query_params.get("trace")
    return JSONResponse([span for span in spans if wanted in (None, span["trace_id"])])


def unpack(batch: ExportTraceServiceRequest) -> Iterator[dict[str, Any]]:
    for process in batch.resource_spans:
        service = as_dict(process.resource.attributes).get("service.name", "unknown")
        for library in process.scope_spans:
            for span in library.spans:
                yield {
                    "trace_id": span.trace_id.hex(),
                    "id": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "service": service,
                    "library": library.scope.name,
                    "name": span.name,
                    "kind": KINDS.get(span.kind, "internal"),
                    "start": span.start_time_unix_nano / 1e9,
                    "end": span.end_time_unix_nano / 1e9,
                    "failed": span.status.code == Status.STATUS_CODE_ERROR,
                    "attributes": as_dict(span.attributes),
                }


def as_dict(attributes: Iterable[KeyValue]) -> dict[str, str]:
    return {attribute.key: as_text(attribute.value) for attribute in attributes}


def as_text(value: AnyValue) -> str:
    if value.HasField("array_value"):
        return ", ".join(map(as_text, value.array_value.values))
    field = value.WhichOneof("value")
    return str(getattr(value, field)) if field else ""


app = Starlette(
    routes=[Route("/v1/traces", receive, methods=["POST"]), Route("/spans", report)],
    middleware=[Middleware(TrustedHostMiddleware, ["127.0.0.1", "localhost"])],
)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=port_or(4318), access_log=False)
