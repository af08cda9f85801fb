"""A loopback stand-in for an OpenAI-compatible endpoint."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class OpenAIMock(ThreadingHTTPServer):
    """Calls `add` in pieces when it is offered, and then reports the result in two pieces."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.status, self.breaks_off = [], 200, False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        self.send_response(self.server.status)
        self.end_headers()
        if self.server.status != 200:
            return self.wfile.write(f"refused {self.headers['Authorization']}".encode())
        last = request["messages"][-1]
        if "tools" in request and last["role"] == "user":
            pieces = [{"name": "add", "arguments": '{"a": 2,'}, {"arguments": ' "b": 3}'}]
            deltas = [{"tool_calls": [{"index": 0, "function": piece}]} for piece in pieces]
        else:
            deltas = [{"content": "I got "}, {"content": last["content"]}]
        choices = [{"delta": delta} for delta in deltas]
        for choice in choices + ([] if self.server.breaks_off else [{"finish_reason": "stop"}]):
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *args):
        pass
