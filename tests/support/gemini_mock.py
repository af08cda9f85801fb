"""Gemini's streaming endpoint, giving raw replies and keeping the raw requests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from google import genai


def refusal(code, message, *details):
    return {"error": {"code": code, "message": message, "status": "NO", "details": list(details)}}


def over_quota(delay):
    advice = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return refusal(429, "You exceeded your current quota.", advice)


class GeminiMock(HTTPServer):
    """Each reply is used once. It is a refusal, or a list of parts to send one to a chunk."""

    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies, self.requests = list(replies), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def client(self):
        return genai.Client(api_key="mock", vertexai=False, http_options={"base_url": self.url})

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Answering(BaseHTTPRequestHandler):
    def answer(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


class _Handler(Answering):
    def do_POST(self):
        self.server.requests.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        reply = self.server.replies.pop(0)
        if isinstance(reply, dict):
            return self.answer(reply["error"]["code"], json.dumps(reply))
        if "stream" not in self.path:
            return self.answer(200, json.dumps(chunk(reply)))
        chunks = [part if "error" in part else chunk([part]) for part in reply]
        events = "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in chunks)
        return self.answer(200, events, "text/event-stream")


def chunk(parts):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
