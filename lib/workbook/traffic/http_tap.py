"""Copy a launched server's HTTP traffic to the wire log, from between uvicorn and the app."""

import asyncio
import itertools
import os
import socket
from collections import deque
from functools import cache
from http.client import responses
from typing import Any

from workbook.traffic import capture

_exchanges = itertools.count()


@cache
def name_outgoing_connections() -> None:
    """A server sees only the port that a request came from, so each caller logs its own ports."""
    connect = socket.create_connection
    connect_async = asyncio.BaseEventLoop.create_connection

    def claim(address: Any) -> None:
        if isinstance(address, tuple):
            capture.write(port=address[1], name=capture.caller())

    def named(*args: Any, **kwargs: Any) -> socket.socket:
        connection = connect(*args, **kwargs)
        claim(connection.getsockname())
        return connection

    async def named_async(*args: Any, **kwargs: Any) -> Any:
        transport, protocol = await connect_async(*args, **kwargs)
        claim(transport.get_extra_info("sockname"))
        return transport, protocol

    socket.create_connection = named
    asyncio.BaseEventLoop.create_connection = named_async  # type: ignore[method-assign]


def watch_uvicorn(name: str) -> None:
    import uvicorn

    load = uvicorn.Config.load

    def load_and_tap(config: uvicorn.Config) -> None:
        load(config)
        app = config.loaded_app

        async def tapped(scope: Any, receive: Any, send: Any) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)  # type: ignore[no-any-return]
            exchange = Exchange(name, scope, receive, send)
            await exchange.log_request()
            try:
                await app(scope, exchange.receive, exchange.send)
            finally:
                exchange.log_response()

        config.loaded_app = tapped

    uvicorn.Config.load = load_and_tap  # type: ignore[method-assign,assignment]


class Exchange:
    """One request and its response. Each event of an SSE response is a message of its own."""

    def __init__(self, server: str, scope: Any, receive: Any, send: Any) -> None:
        self._server, self._scope, self._receive, self._send = server, scope, receive, send
        self._port = (scope["client"] or ("", 0))[1]
        self._link = f"http {os.getpid()}.{next(_exchanges)}"
        self._read_ahead: deque[Any] = deque()
        self._status = ""
        self._headers: list[tuple[str, str]] = []
        self._body = capture.Body()
        # A client that has this many bytes goes on, and may draw the diagram, without waiting.
        self._length: str | None = None
        self._is_stream = False
        self._held_back = b""

    async def log_request(self) -> None:
        """Read the body ahead of the app, which may refuse the request without reading it."""
        body, more = capture.Body(), True
        while more and body.size <= capture.KEPT_BYTES:
            self._read_ahead.append(event := await self._receive())
            body.add(event.get("body", b""))
            more = event.get("more_body", False)
        headers = _decoded(self._scope["headers"])
        body.size = max(body.size, int(dict(headers).get("content-length", 0)))
        query = self._scope["query_string"].decode("latin-1")
        line = f"{self._scope['method']} {self._scope['path']}{query and '?'}{query}"
        capture.message(self._port, self._server, self._link, body, line, headers)

    async def receive(self) -> Any:
        return self._read_ahead.popleft() if self._read_ahead else await self._receive()

    async def send(self, event: Any) -> None:
        if event["type"] == "http.response.start":
            self._status = f"{event['status']} {responses.get(event['status'], '')}"
            self._headers = _decoded(event.get("headers", []))
            self._is_stream = "event-stream" in dict(self._headers).get("content-type", "")
            length = dict(self._headers).get("content-length")
            has_no_body = event["status"] in (204, 304) or self._scope["method"] == "HEAD"
            self._length = "0" if has_no_body else length
            may_stay_silent = self._is_stream and self._scope["method"] == "GET"
            if may_stay_silent or self._length == "0":
                self.log_response()
        elif self._is_stream:
            self._add_to_stream(event.get("body", b""))
        else:
            self._body.add(event.get("body", b""))
            if not event.get("more_body") or self._length == str(self._body.size):
                self.log_response()
        await self._send(event)

    def log_response(self) -> None:
        if self._status or self._body.size:
            capture.message(
                self._server, self._port, self._link, self._body, self._status, self._headers
            )
        self._status, self._headers, self._body = "", [], capture.Body()

    def _add_to_stream(self, chunk: bytes) -> None:
        *ends, rest = (self._held_back + chunk).replace(b"\r\n", b"\n").split(b"\n\n")
        for end in ends:
            self._body.add(end)
            if self._body.kept.startswith(b":") and b"\ndata:" not in self._body.kept:
                self._body = capture.Body()  # a keep-alive comment
            else:
                self.log_response()
        self._body.add(rest[:-2])
        self._held_back = rest[-2:]  # it may be the start of a blank line


def _decoded(headers: list[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in headers]
