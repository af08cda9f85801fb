"""Streamable HTTP on FastAPI: one path, /mcp, that serves both protocol eras."""

import secrets
from collections import OrderedDict
from collections.abc import Iterable

from fastapi import FastAPI, Request, Response
from fastapi.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from header_checks import check_caller, check_envelope, check_media_types, check_version
from mcp_methods import Methods
from rpc_models import (
    SESSION_VERSIONS,
    STATELESS_VERSION,
    VERSION_KEY,
    Code,
    RpcError,
    RpcRequest,
    RpcResponse,
    parse,
)
from tool_base import Tool

MAX_BODY_BYTES = 64 * 1024
MAX_SESSIONS = 1000


class Sessions:
    """The open sessions. Past the limit, the one that has been idle longest ends."""

    def __init__(self) -> None:
        self.ids: OrderedDict[str, None] = OrderedDict()

    def open(self) -> str:
        if len(self.ids) >= MAX_SESSIONS:
            self.ids.popitem(last=False)
        self.ids[id := secrets.token_hex(16)] = None
        return id

    def find(self, headers: Headers) -> str:
        check_version(headers.get("mcp-protocol-version", SESSION_VERSIONS[0]), *SESSION_VERSIONS)
        if not (id := headers.get("mcp-session-id")):
            raise RpcError(400, Code.INVALID_REQUEST, "No Mcp-Session-Id. Send initialize first.")
        if id not in self.ids:
            raise RpcError(404, Code.INVALID_REQUEST, "No such session. Send initialize again.")
        self.ids.move_to_end(id)
        return id


class Endpoint:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self.methods, self.sessions = Methods(tools), Sessions()

    async def post(self, http: Request) -> Response:
        id = None
        try:
            check_caller(http.headers)
            check_media_types(http.headers)
            request = parse(await http.body())
            id = None if request.is_notification else request.id
            version = http.headers.get("mcp-protocol-version")
            if version == STATELESS_VERSION or VERSION_KEY in request.meta:
                return self.stateless(request, http.headers)
            return self.in_session(request, http.headers)
        except RpcError as error:
            return as_json(RpcResponse(id=id, error=error.error), error.status)

    def stateless(self, request: RpcRequest, headers: Headers) -> Response:
        if request.is_notification:
            return Response(status_code=202)
        check_envelope(request, headers)
        return as_json(RpcResponse(id=request.id, result=self.methods.stateless(request)))

    def in_session(self, request: RpcRequest, headers: Headers) -> Response:
        session = None if request.method == "initialize" else self.sessions.find(headers)
        if request.is_notification:
            return Response(status_code=202)
        response = as_event(RpcResponse(id=request.id, result=self.methods.in_session(request)))
        response.headers["Mcp-Session-Id"] = session or self.sessions.open()
        return response

    async def delete(self, http: Request) -> Response:
        try:
            check_caller(http.headers)
            if http.headers.get("mcp-protocol-version") == STATELESS_VERSION:
                return Response(status_code=405, headers={"Allow": "POST"})
            del self.sessions.ids[self.sessions.find(http.headers)]
            return Response(status_code=204)
        except RpcError as error:
            return as_json(RpcResponse(error=error.error), error.status)

    async def options(self, http: Request) -> Response:
        """What a browser asks before it lets a page send JSON."""
        try:
            check_caller(http.headers)
            return Response(status_code=204, headers={"Allow": "POST, DELETE"})
        except RpcError as error:
            return as_json(RpcResponse(error=error.error), error.status)


def as_json(response: RpcResponse, status: int = 200) -> Response:
    return Response(response.text(), status, media_type="application/json")


def as_event(response: RpcResponse) -> Response:
    """A stream of one server-sent event. A slow tool would send progress events before it."""
    return Response(f"event: message\ndata: {response.text()}\n\n", media_type="text/event-stream")


def create_app(tools: Iterable[Tool]) -> FastAPI:
    """GET is left to FastAPI's 405, which tells a client that we have nothing to push."""
    endpoint, app = Endpoint(tools), FastAPI(openapi_url=None)
    app.post("/mcp")(endpoint.post)
    app.delete("/mcp")(endpoint.delete)
    app.options("/mcp")(endpoint.options)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    return app
