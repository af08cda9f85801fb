"""The gateway's HTTP side: `generateContent` and `streamGenerateContent`.

It is built on the standard library so that the set-up cell can start it with no wait.
"""

import json
import secrets
import socketserver
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.client import responses
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import TYPE_CHECKING, Any

from workbook.gateway.conversation import GatewayError, Part, from_gemini, joined, to_gemini
from workbook.traffic import capture
from workbook.traffic.messages import MODEL

if TYPE_CHECKING:
    from workbook.gateway.core import Gateway

LARGEST_REQUEST = 20_000_000


class _Server(ThreadingHTTPServer):
    gateway: "Gateway"
    request_queue_size = 128

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # skips a host name look-up that can take seconds
        self.server_port = self.socket.getsockname()[1]


def serve(gateway: "Gateway") -> ThreadingHTTPServer:
    server = _Server(("127.0.0.1", 0), _Handler)
    server.gateway = gateway
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True
    _streaming = False

    def do_POST(self) -> None:
        self._link = f"http {secrets.token_hex(6)}"
        with suppress(ConnectionError):  # the client has gone, as when a cell is interrupted
            try:
                self._route(self._read_request())
            except GatewayError as error:
                self._fail(error)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                self._fail(GatewayError(f"The gateway could not handle this request: {error!r}"))

    def log_message(self, format: str, *args: Any) -> None:
        """The wire view is the log."""

    def _read_request(self) -> bytes:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= LARGEST_REQUEST:
            raise GatewayError(f"A request may have at most {LARGEST_REQUEST:,} bytes.", 413)
        body = self.rfile.read(length)
        given = self.headers.get("x-goog-api-key", "").encode()
        if not secrets.compare_digest(given, self.server.gateway.key.encode()):
            raise GatewayError("This is not the gateway's key. Make the client again.", 401)
        return body

    def _route(self, body: bytes) -> None:
        if self.path == "/first-miss":
            return self._send(200, self.server.gateway.first_miss(json.loads(body)))
        action = self.path.partition("?")[0].rpartition(":")[2]
        if action not in ("generateContent", "streamGenerateContent"):
            raise GatewayError(f"Only WORKBOOK_MODEL=gemini serves {self.path}.")
        port, line = self.client_address[1], f"POST {self.path}"
        capture.message(port, MODEL, self._link, capture.Body(body), line, self.headers.items())

        model, parts = self.server.gateway.answer(from_gemini(json.loads(body)))
        if action == "generateContent":
            reply = _response(model, joined(parts))
            self._capture(200, reply)
            return self._send(200, reply)
        return self._stream(model, parts)

    def _stream(self, model: str, parts: Iterator[Part]) -> None:
        first = next(parts, {"text": ""})  # most failures come here, while a status can be sent
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self._streaming = True
        sent = []
        for part in chain([first], parts):
            sent.append(part)
            self._event(_response(model, [part], finished=False))
        self._capture(200, _response(model, joined(sent)))
        self._event(_response(model, [{"text": ""}]))

    def _event(self, value: Any) -> None:
        self.wfile.write(f"data: {json.dumps(value)}\r\n\r\n".encode())

    def _fail(self, error: GatewayError) -> None:
        body = {"error": {"code": error.status, "message": str(error), "status": "GATEWAY"}}
        self._capture(error.status, body)
        if self._streaming:
            return self._event(body)
        return self._send(error.status, body, error.retry_after)

    def _send(self, status: int, value: Any, retry_after: str | None = None) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(body)

    def _capture(self, status: int, value: Any) -> None:
        line = f"{status} {responses.get(status, '')}"
        body = capture.Body(json.dumps(value).encode())
        capture.message(MODEL, self.client_address[1], self._link, body, line)


def _response(model: str, parts: Iterable[Part], finished: bool = True) -> dict[str, Any]:
    content = {"role": "model", "parts": [to_gemini(part) for part in parts] or [{"text": ""}]}
    candidate = {"content": content} | ({"finishReason": "STOP"} if finished else {})
    # The gateway counts no tokens, but ADK logs a warning for each reply with no figures.
    usage = dict.fromkeys(["promptTokenCount", "candidatesTokenCount", "totalTokenCount"], 0)
    return {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}
