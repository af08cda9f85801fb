"""A model behind any OpenAI-compatible chat endpoint."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx

from workbook.gateway.conversation import Conversation, GatewayError, Part
from workbook.traffic.masking import mask
from workbook.traffic.secret_shapes import MASK

SILENCE_SECONDS = 600


@dataclass
class OpenAIModel:
    base_url: str
    name: str
    key: str = field(default="", repr=False)
    defaults: dict[str, Any] = field(default_factory=dict)

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        body = self.defaults | {"model": self.name, "stream": True} | request_for(conversation)
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        url = f"{self.base_url.rstrip('/')}/chat/completions"
        try:
            with _client().stream("POST", url, json=body, headers=headers) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield from _parts(response.iter_lines())
        except httpx.HTTPError as error:
            raise GatewayError(
                f"No answer from the model at {mask(self.base_url)} ({error!r}). "
                "Start it, or change WORKBOOK_MODEL."
            ) from None

    def _refusal(self, response: httpx.Response) -> GatewayError:
        said = mask(response.read().decode(errors="replace")[:500])
        setting = "OPENAI_API_KEY" if response.status_code in (401, 403) else "WORKBOOK_MODEL"
        return GatewayError(
            f"The model {self.name} answered {response.status_code}: "
            f"{said.replace(self.key, MASK) if self.key else said}\nCheck {setting}.",
            max(response.status_code, 400),
            response.headers.get("retry-after"),
        )


def request_for(conversation: Conversation) -> dict[str, Any]:
    options = dict(conversation["options"])
    allowed = options.pop("allowed_tools", None)
    tools = [tool for tool in conversation["tools"] if not allowed or tool["name"] in allowed]
    if tools:
        options["tools"] = [{"type": "function", "function": tool} for tool in tools]
    if schema := options.pop("schema", None):
        wanted = {"name": "answer", "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return {"messages": list(_messages(conversation)), **options}


def _messages(conversation: Conversation) -> Iterator[dict[str, Any]]:
    if conversation["system"]:
        yield {"role": "system", "content": conversation["system"]}
    unanswered: defaultdict[str, list[str]] = defaultdict(list)  # call ids, by tool
    for number, turn in enumerate(conversation["turns"]):
        text = "\n".join(part["text"] for part in turn["parts"] if "text" in part)
        calls: list[dict[str, Any]] = []
        for part in turn["parts"]:
            if "call" in part:
                ident = f"call{number:03}{len(calls):02}"
                unanswered[part["call"]].append(ident)
                function = {"name": part["call"], "arguments": _json(part["args"])}
                calls.append({"id": ident, "type": "function", "function": function})
            elif "result" in part:
                if not unanswered[part["result"]]:
                    raise GatewayError(
                        f"The conversation has a result of {part['result']} but no call of it. "
                        "Append the model's own turn before the results."
                    )
                ident = unanswered[part["result"]].pop(0)
                yield {"role": "tool", "tool_call_id": ident, "content": _json(part["value"])}
        if turn["role"] == "model":
            yield {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
        elif text:
            yield {"role": "user", "content": text}


def _parts(lines: Iterator[str]) -> Iterator[Part]:
    calls: defaultdict[int, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
    finished = False
    for line in lines:
        data = line.removeprefix("data:").strip()
        if not line.startswith("data:") or data == "[DONE]":
            continue
        event = json.loads(data)
        if "error" in event:
            raise GatewayError(f"The model failed while answering: {mask(str(event['error']))}")
        for choice in event.get("choices") or []:
            finished = finished or bool(choice.get("finish_reason"))
            delta = choice.get("delta") or {}
            if delta.get("content"):
                yield {"text": delta["content"]}
            for piece in delta.get("tool_calls") or []:
                call = calls[piece.get("index", len(calls))]
                for name in call:
                    call[name] += (piece.get("function") or {}).get(name) or ""
    if not finished:
        raise GatewayError("The model's answer broke off before its end. Run the cell again.")
    for call in calls.values():
        try:
            yield {"call": call["name"], "args": json.loads(call["arguments"] or "{}")}
        except ValueError:
            raise GatewayError(f"The model's call of {call['name']} is not valid JSON.") from None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@cache
def _client() -> httpx.Client:
    # llama.cpp closes a connection after a stream without saying so, so none is used twice.
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(timeout=httpx.Timeout(SILENCE_SECONDS, connect=10), limits=limits)
