"""A model behind an OpenAI-compatible chat endpoint. Anthropic has one too."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import httpx2
import openai
from openai.types.chat import ChatCompletionChunk

from workbook.base.proxies import is_loopback
from workbook.gateway.conversation import Conversation, GatewayError, Part, as_json, require_whole
from workbook.gateway.providers import chat_format
from workbook.gateway.providers.endpoint import CONNECT_SECONDS, SILENCE_SECONDS, Endpoint
from workbook.gateway.schemas import portable

Request = dict[str, Any]
ANSWER = "give_answer"


def client_for(endpoint: Endpoint) -> openai.OpenAI:
    # llama.cpp closes a connection after a stream without saying so, so none is used twice.
    local = is_loopback(endpoint.url)
    limits = httpx2.Limits(max_keepalive_connections=0 if local else 20)
    return openai.OpenAI(
        base_url=endpoint.url,
        api_key=endpoint.key or "none",
        max_retries=0,  # the gateway waits, and says so
        timeout=httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
        http_client=httpx2.Client(limits=limits, trust_env=not local),
    )


def failure(endpoint: Endpoint, error: Exception, tools: int = 0) -> GatewayError:
    if isinstance(error, openai.APIStatusError):
        refused = error.response
        return endpoint.refusal(refused.status_code, refused.text, refused.headers, tools)
    if isinstance(error, openai.APIConnectionError | httpx2.HTTPError):
        return endpoint.unreachable(error.__cause__ or error)
    return endpoint.refusal(502, str(error))  # an error in the middle of a stream


FAILURES = (openai.APIError, httpx2.HTTPError)


class OpenAIModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._limit_name = "max_tokens"
        self._with_tools: Request = {}

    @cached_property
    def _client(self) -> openai.OpenAI:
        return client_for(self._endpoint)

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        try:
            with self._open(conversation) as chunks:
                yield from self._parts(conversation, chunks)
        except FAILURES as error:
            raise failure(self._endpoint, error, len(conversation["tools"])) from None

    def _open(self, conversation: Conversation) -> Any:
        """Models differ in what they want, and say so. A list of their names would soon be old."""
        request = self._request(conversation)
        try:
            return self._client.chat.completions.create(**request)
        except openai.BadRequestError as error:
            if "max_completion_tokens" in error.message:
                self._limit_name = "max_completion_tokens"
            if "reasoning_effort" in error.message:
                self._with_tools = {"reasoning_effort": "none"}
            if self._request(conversation) == request:
                raise
        return self._open(conversation)

    def _request(self, conversation: Conversation) -> Request:
        options, name = conversation["options"], self._endpoint.name
        request = {
            "model": name,
            "stream": True,
            "messages": list(chat_format.messages(conversation, name)),
            self._limit_name: options.get("max_tokens"),
            "stop": options.get("stop"),
        }
        if tools := chat_format.functions(conversation):
            request |= {
                "tools": tools,
                "tool_choice": options.get("tool_choice"),
            } | self._with_tools
        if schema := options.get("schema"):
            wanted = {"name": "answer", "schema": portable(schema)}
            request["response_format"] = {"type": "json_schema", "json_schema": wanted}
        return {key: value for key, value in request.items() if value}

    def _parts(
        self, conversation: Conversation, chunks: Iterable[ChatCompletionChunk]
    ) -> Iterator[Part]:
        ending = None
        extras: dict[str, Any] = {}
        calls: list[dict[str, Any]] = []
        for choice in (choice for chunk in chunks for choice in chunk.choices or []):
            ending = choice.finish_reason or ending
            delta = choice.delta.to_dict(warnings=False) if choice.delta else {}
            delta.pop("role", None)
            if text := delta.pop("content", None):
                yield {"text": text}
            for piece in delta.pop("tool_calls", None) or []:  # type: ignore[attr-defined]
                _add_to_call(calls, piece)
            _extend(extras, delta)
        if refusal := extras.get("refusal"):
            raise GatewayError(f"The model refused: {refusal}\nAsk in other words.")
        require_whole(ending)

        name, attached = self._endpoint.name, {"message": extras}
        for call in calls:
            function = call.pop("function", {})
            call.pop("index", None)
            part = chat_format.call_part(
                conversation, function.get("name", ""), function.get("arguments")
            )
            yield part | {"attached": {name: attached | {"call": call}}}
            attached = {}
        if extras and not calls:
            yield {"text": "", "attached": {name: attached}}


class AnthropicModel(OpenAIModel):
    """Its endpoint ignores `response_format`, so an answer in JSON is asked for as a call."""

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        options = dict(conversation["options"])
        if not (schema := options.pop("schema", None)):
            yield from super().__call__(conversation)
            return
        answer = {"type": "object", "properties": {"answer": portable(schema)}}
        tool = {"name": ANSWER, "description": "Give your final answer."}
        tools = [*conversation["tools"], tool | {"parameters": answer | {"required": ["answer"]}}]
        asked = conversation | {"tools": tools, "options": options | {"tool_choice": "required"}}
        for part in super().__call__(asked):
            if part.get("call") == ANSWER:
                yield {"text": as_json(part["args"].get("answer"))}
            elif "call" in part:
                yield part


def _add_to_call(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Some endpoints give every call the index 0, or none, so a new id starts a new call."""
    ident, index = piece.get("id"), piece.get("index")
    for call in reversed(calls):
        same = call.get("id") == ident if ident else index in (None, call.get("index"))
        if same and index in (None, call.get("index")):
            more = {key: value for key, value in piece.items() if key not in ("id", "type")}
            if call.get("function", {}).get("name") == (more.get("function") or {}).get("name"):
                more["function"] = (more.get("function") or {}) | {"name": None}  # repeated
            return _extend(call, more)
    calls.append({})
    return _extend(calls[-1], piece)


def _extend(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for key, value in piece.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, str | list) and key in whole:
            whole[key] += value
        elif value is not None:
            whole[key] = value
