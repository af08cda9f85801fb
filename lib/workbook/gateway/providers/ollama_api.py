"""A model in Ollama, through its own API: only that can forbid it to drop old turns."""

import ipaddress
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from workbook.errors import WorkbookError
from workbook.gateway.conversation import Conversation, Part, joined, require_whole
from workbook.gateway.providers import chat_format
from workbook.gateway.providers.endpoint import Endpoint
from workbook.gateway.schemas import portable

CONTEXT_TOKENS = 16384  # its own default, 4,096, is filled by a few servers' tools


def address(setting: str) -> str:
    """OLLAMA_HOST as Ollama reads it. There, it may say where to listen, not where to call."""
    scheme, stated, rest = setting.strip().strip("\"'").rpartition("://")
    place, _, path = rest.partition("/")
    with suppress(ValueError):
        place = f"[{ipaddress.IPv6Address(place)}]"
    try:
        parts = urlsplit(f"//{place}")
        port = parts.port or ({"https": 443}.get(scheme, 80) if stated else 11434)
    except ValueError:
        raise WorkbookError(f"OLLAMA_HOST is {setting!r}. Write it as HOST:PORT.") from None
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(
        parts.hostname, parts.hostname or ""
    )
    return f"{scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}/{path}".rstrip("/")


class OllamaModel:
    def __init__(self, endpoint: Endpoint, context_tokens: int) -> None:
        self._endpoint, self._context_tokens = endpoint, context_tokens

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        options, tools = conversation["options"], chat_format.functions(conversation)
        limits = {"num_predict": options.get("max_tokens"), "stop": options.get("stop")}
        request = {
            "model": self._endpoint.name,
            "messages": list(self._messages(conversation)),
            "tools": [] if options.get("tool_choice") == "none" else tools,
            "options": {"num_ctx": self._context_tokens} | {k: v for k, v in limits.items() if v},
            "truncate": False,
            "shift": False,
        }
        if tools and options.get("tool_choice") == "required":  # it has no such option
            parts = joined(self._ask(conversation, request | {"format": _any_call(tools)}))
            for part in parts:
                if "call" in part:
                    yield part
                elif part["text"].strip():
                    call = json.loads(part["text"])
                    yield chat_format.call_part(conversation, call["name"], call["arguments"])
        elif schema := options.get("schema"):
            yield from self._ask(conversation, request | {"format": portable(schema)})
        else:
            yield from self._ask(conversation, request)

    def _messages(self, conversation: Conversation) -> Iterator[chat_format.Message]:
        names = {}
        for message in chat_format.messages(conversation, self._endpoint.name):
            for call in message.get("tool_calls", []):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
                names[call["id"]] = call["function"]["name"]
            if message["role"] == "tool":
                message["tool_name"] = names[message["tool_call_id"]]
            yield message

    def _ask(self, conversation: Conversation, request: dict[str, Any]) -> Iterator[Part]:
        ending, thinking, calls = None, "", []
        with self._endpoint.request("POST", "/api/chat", json=request) as response:
            if not response.is_success:
                response.read()
                raise self._endpoint.refusal(response.status_code, response.text, response.headers)
            for line in filter(None, response.iter_lines()):
                event = json.loads(line)
                if "error" in event:
                    raise self._endpoint.refusal(502, line)
                ending, message = event.get("done_reason"), event.get("message", {})
                thinking += message.get("thinking", "")
                calls += [call["function"] for call in message.get("tool_calls", [])]
                if message.get("content"):
                    yield {"text": message["content"]}
        require_whole(ending)
        attached = {self._endpoint.name: {"message": {"thinking": thinking}}}
        for call in calls:
            part = chat_format.call_part(conversation, call["name"], call.get("arguments"))
            yield part | ({"attached": attached} if thinking else {})


def _any_call(tools: list[dict[str, Any]]) -> dict[str, Any]:
    shapes = [
        {"name": {"const": tool["function"]["name"]}, "arguments": tool["function"]["parameters"]}
        for tool in tools
    ]
    return {"anyOf": [{"type": "object", "properties": s, "required": [*s]} for s in shapes]}
