"""A loopback stand-in for Gemini's API that holds a client to its documented rules."""

import base64
import json
import re
import secrets
import threading
from http.server import ThreadingHTTPServer

from support.gemini_mock import Answering, refusal
from support.openai_mock import schema_faults

KEY = "AIza-a-key-for-the-mock"
PATH = re.compile(
    r"/(v1|v1beta)/models/([\w.-]+):(generateContent|streamGenerateContent\?alt=sse)",
)


class StrictGemini(ThreadingHTTPServer):
    """`respond` gives a request's parts. Each of `refusals` goes first."""

    def __init__(self, respond=lambda request: [{"text": "Hello."}]):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond, self.ending, self.takes_unsigned = respond, "STOP", False
        self.paths, self.refusals, self.faults, self.signatures = [], [], [], set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def sign(self, parts):
        for part in [part for part in parts if "functionCall" in part][:1]:
            self.signatures.add(signature := secrets.token_bytes(24))
            part["thoughtSignature"] = base64.b64encode(signature).decode()
        return parts

    def faults_in(self, path, request):
        asked = PATH.fullmatch(path)
        if not asked or (asked[2].endswith("-latest") and asked[1] != "v1beta"):
            yield f"{path} is not found"
        for group in request.get("tools", []):
            for tool in group.get("functionDeclarations", []):
                if not re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", tool["name"]):
                    yield f"invalid function name {tool['name']}"
                for key in {"parametersJsonSchema", "parameters_json_schema"} & tool.keys():
                    yield from schema_faults(tool[key])
        unanswered = 0
        for content in request["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            results = sum("functionResponse" in part for part in content["parts"])
            if content.get("role") != "model" and results != unanswered:
                yield "the function responses must match the calls before them"
            unanswered = len(calls) + (unanswered if content.get("role") == "model" else 0)
            if calls and not self._is_signed(calls[0].get("thoughtSignature", "")):
                yield "a function call is missing its thought_signature"

    def _is_signed(self, signature):
        if signature == "skip_thought_signature_validator":
            return self.takes_unsigned
        return base64.urlsafe_b64decode(signature) in self.signatures


class _Handler(Answering):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.answer(200, json.dumps({"models": [{"name": "models/gemini-mock"}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        server.paths.append(self.path)
        if self.headers["x-goog-api-key"] != KEY:
            return self.refuse(refusal(400, "API key not valid. Please pass a valid API key."))
        if found := list(server.faults_in(self.path, request)):
            server.faults += found
            return self.refuse(refusal(400, ". ".join(found)))
        if server.refusals:
            return self.refuse(server.refusals.pop(0))
        parts = server.sign(server.respond(request))
        if "stream" not in self.path:
            return self.answer(200, _reply(parts, server.ending))
        pieces = [*(_reply([part], None) for part in parts[:-1]), _reply(parts[-1:], server.ending)]
        body = "".join(f"data: {piece}\r\n\r\n" for piece in pieces)
        return self.answer(200, body, "text/event-stream")

    def refuse(self, error):
        self.answer(error["error"]["code"], json.dumps(error))


def _reply(parts, ending):
    candidate = {"content": {"role": "model", "parts": parts}}
    candidate |= {"finishReason": ending} if ending else {}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return json.dumps({"candidates": [candidate], "usageMetadata": usage, "modelVersion": "mock"})
