"""The gateway's HTTP side.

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
from typing import Any

from workbook.gateway.conversation import GatewayError, Model, Reply, joined
from workbook.gateway.core import Answerer
from workbook.traffic import capture
from workbook.traffic.messages import MODEL

SHARED = "WORKBOOK_GATEWAY"  # set for the processes that a gateway's owner starts
LARGEST_REQUEST = 20_000_000
STATUS = "GATEWAY"  # of its own errors, which are masked and written for the learner


class Gateway(Answerer):
    """Gemini's API at `url`, for clients that give one of `keys`. It serves from a thread."""

    def __init__(self, live: Model | None = None, live_name: str = "a scripted double") -> None:
        super().__init__(live, live_name)
        self.key = "placeholder-" + secrets.token_hex(16)
        self.keys = {self.key}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.gateway = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def variables(self) -> dict[str, str]:
        """The environment that sends Gemini's clients here."""
        client = {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": self.key}
        return client | {SHARED: self.url, "PUBLIC_MODEL_STATUS": STATUS}

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    gateway: Gateway
    request_queue_size = 128

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # skips a host name look-up that can take seconds
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True
    _streaming = False

    def _handle(self) -> None:
        self._link = f"http {secrets.token_hex(6)}"
        with suppress(ConnectionError):  # the client has gone, as when a cell is interrupted
            try:
                self._route(self._read_request())
            except GatewayError as error:
                self._fail(error)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                self._fail(GatewayError(f"The gateway could not handle this request: {error!r}"))

    do_POST = do_GET = do_PUT = do_PATCH = do_DELETE = _handle

    def log_message(self, format: str, *args: Any) -> None:
        """The wire view is the log."""

    def _read_request(self) -> bytes:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= LARGEST_REQUEST:
            raise GatewayError(f"A request may have at most {LARGEST_REQUEST:,} bytes.", 413)
        body = self.rfile.read(length)
        given = self.headers.get("x-goog-api-key", "").encode()
        keys = list(self.server.gateway.keys)
        if not any(secrets.compare_digest(given, key.encode()) for key in keys):
            raise GatewayError(
                "This is not the gateway's key. Make the client again, with no api_key.", 401
            )
        return body

    def _route(self, body: bytes) -> None:
        gateway = self.server.gateway
        if self.path == "/first-failure":
            return self._send(200, gateway.first_failure(json.loads(body)))
        action = self.path.partition("?")[0].rpartition(":")[2]
        if action not in ("generateContent", "streamGenerateContent"):
            return self._pass_on(body)
        port, line = self.client_address[1], f"POST {self.path}"
        capture.message(port, MODEL, self._link, capture.Body(body), line, self.headers.items())

        waits = self.headers.get("Prefer") != "wait=0"
        replies = gateway.replies(self.path, json.loads(body), waits)
        if action == "generateContent":
            [reply] = replies
            self._capture(200, reply)
            return self._send(200, reply)
        return self._stream(replies)

    def _pass_on(self, body: bytes) -> None:
        """The rest of Gemini's API: lists of models, token counts, embeddings, files."""
        if not (google := self.server.gateway.google):
            raise GatewayError(f"Only WORKBOOK_MODEL=gemini serves {self.path}.")
        headers = _end_to_end(self.headers.items())
        with google.forward(self.command, self.path, headers, body) as response:
            self.send_response(response.status_code)
            for name, value in _end_to_end(response.headers.items()).items():
                self.send_header(name, value)
            self.end_headers()
            self._streaming = True
            self.wfile.writelines(response.iter_bytes())

    def _stream(self, replies: Iterator[Reply]) -> None:
        first = next(replies)  # most failures come here, while a status can be sent
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self._streaming = True
        sent: list[Reply] = []
        for reply in chain([first], replies):
            sent.append(reply)
            if _candidate(reply).get("finishReason"):  # before the client can ask for the wire view
                self._capture(200, _as_one(sent))
            self._event(reply)

    def _event(self, value: Any) -> None:
        self.wfile.write(f"data: {json.dumps(value)}\r\n\r\n".encode())

    def _fail(self, error: GatewayError) -> None:
        body = {"error": {"code": error.status, "message": str(error), "status": STATUS}}
        self._capture(error.status, body)
        if self._streaming:
            return self._event(body)
        return self._send(error.status, body, error.retry_after)

    def _send(self, status: int, value: Any, retry_after: float | None = None) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if retry_after is not None:
            self.send_header("Retry-After", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(body)

    def _capture(self, status: int, value: Any) -> None:
        line = f"{status} {responses.get(status, '')}"
        body = capture.Body(json.dumps(value).encode())
        capture.message(MODEL, self.client_address[1], self._link, body, line)


def _end_to_end(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    named = ((name.lower(), value) for name, value in headers)
    return {name: value for name, value in named if name.startswith(("content-type", "x-goog-"))}


def _candidate(reply: Reply) -> dict[str, Any]:
    return next(iter(reply.get("candidates", [])), {})


def _as_one(pieces: list[Reply]) -> Reply:
    parts = (
        part for each in pieces for part in _candidate(each).get("content", {}).get("parts", [])
    )
    content = {"role": "model", "parts": joined(parts) or [{"text": ""}]}
    return pieces[-1] | {"candidates": [_candidate(pieces[-1]) | {"content": content}]}
