"""A loopback stand-in for OpenAI's chat endpoint, as strict as its reasoning models are."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

UNSUPPORTED = {"$ref", "$defs", "oneOf", "allOf", "prefixItems", "const"}


def adds(request):
    """Calls `add` in pieces when it is offered, and then reports the result in two pieces."""
    last = request["messages"][-1]
    if "tools" in request and last["role"] == "user":
        return call_deltas("add", {"a": 2, "b": 3})
    return [{"content": "I got "}, {"content": last["content"]}]


def call_deltas(name, arguments, index=0):
    text = json.dumps(arguments)
    first = {"id": f"call_{name}_{index}", "function": {"name": name, "arguments": text[:3]}}
    pieces = [first | {"type": "function"}, {"function": {"arguments": text[3:]}}]
    return [{"tool_calls": [piece | {"index": index}]} for piece in pieces]


class OpenAIMock(ThreadingHTTPServer):
    """`respond` gives a request's deltas. `refusals`, as (status, body, headers), go first."""

    def __init__(self, respond=adds):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond, self.ending = respond, "stop"
        self.requests, self.refusals, self.faults = [], [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def schema_faults(schema):
    if not isinstance(schema, dict):
        yield "a schema must be an object"
        return
    yield from (f"{word} is not permitted" for word in UNSUPPORTED & schema.keys())
    if "array" in schema.get("type", "") and "items" not in schema:
        yield "array schema missing items"
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for each in inner + [schema[key] for key in ["items"] if key in schema]:
        yield from schema_faults(each)


def faults(request):
    tools = [tool["function"] for tool in request.get("tools", [])]
    if len(tools) > 128 or request.get("tools") == []:
        yield "tools must have 1 to 128 entries"
    for tool in tools:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool["name"]):
            yield f"invalid function name {tool['name']}"
        if tool["parameters"].get("type") != "object" or "anyOf" in tool["parameters"]:
            yield "parameters must be a plain object"
        yield from schema_faults(tool["parameters"])
    waiting = set()
    for message in request["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                yield "a tool message must answer a call"
            waiting.discard(message["tool_call_id"])
        elif waiting:
            yield "each call must be followed by a tool message"
        waiting |= {call["id"] for call in message.get("tool_calls", [])}


def preference(request):
    """What a reasoning model refuses, and says how to put right."""
    if "max_tokens" in request:
        return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if "tools" in request and request.get("reasoning_effort") != "none":
        return "Function tools are not supported unless reasoning_effort is 'none'."
    return None


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        found = list(faults(request)) + ["no such path"] * (self.path != "/v1/chat/completions")
        server.faults += found
        if said := preference(request) or ". ".join(found):
            return self.answer(400, json.dumps({"error": {"message": said}}))
        server.requests.append(request | {"key": self.headers["Authorization"]})
        if server.refusals:
            return self.answer(*server.refusals.pop(0))
        choices = [{"delta": delta} for delta in server.respond(request)]
        choices += [{"delta": {}, "finish_reason": server.ending}] * bool(server.ending)
        events = (json.dumps({"choices": [choice | {"index": 0}]}) for choice in choices)
        body = "".join(f"data: {event}\n\n" for event in events)
        return self.answer(200, body, {"Content-Type": "text/event-stream"})

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
