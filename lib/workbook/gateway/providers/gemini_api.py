"""Google's own API. Requests are passed on as they are, but for what it would refuse."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

lazy import httpx

from workbook.gateway.conversation import Reply, attachment, field, require_whole
from workbook.gateway.providers.endpoint import Endpoint
from workbook.gateway.schemas import portable_parameters

ADDRESS = "https://generativelanguage.googleapis.com"
UNSIGNED = "skip_thought_signature_validator"  # Google's value for a call that it did not make
MODEL_PATH = re.compile(r"/(?P<version>\w+)/models/(?P<name>[^:/]+):")


class GeminiAPI:
    """`earlier_names` were chosen before. Running agents still ask for them."""

    def __init__(self, endpoint: Endpoint, earlier_names: set[str]) -> None:
        self._endpoint, self._earlier_names = endpoint, earlier_names

    def generate(self, path: str, request: dict[str, Any]) -> Iterator[Reply]:
        """The reply, or each piece of a streamed one."""
        body = json.dumps(_acceptable(request)).encode()
        with self.forward("POST", path, {"content-type": "application/json"}, body) as response:
            if not response.is_success:
                response.read()
                raise self._endpoint.refusal(response.status_code, response.text, response.headers)
            streamed = "event-stream" in response.headers.get("content-type", "")
            limited = field(field(request, "generation_config") or {}, "max_output_tokens")
            ended = None
            for data in _events(response) if streamed else [response.read().decode()]:
                if "error" in (reply := json.loads(data)):
                    raise self._endpoint.refusal(reply["error"].get("code", 502), data)
                ended = _ending(reply) or ended
                if not (limited and ended == "MAX_TOKENS") and (ended or not streamed):
                    require_whole(ended)
                yield reply
            require_whole(ended)

    def forward(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AbstractContextManager[httpx.Response]:
        path = MODEL_PATH.sub(self._current_model, path, count=1)
        # Only ever a path: with a whole URL, httpx would take the key to another host.
        path = "/" + path.lstrip("/")
        keyed = {**headers, "x-goog-api-key": self._endpoint.key}
        return self._endpoint.request(method, path, headers=keyed, content=body)

    def _current_model(self, asked: re.Match[str]) -> str:
        name = self._endpoint.name if asked["name"] in self._earlier_names else asked["name"]
        version = "v1beta" if name.endswith("-latest") else asked["version"]
        return f"/{version}/models/{name}:"


def _ending(reply: Reply) -> str | None:
    """Why the answer ended, if it has."""
    blocked: str | None = reply.get("promptFeedback", {}).get("blockReason")
    return blocked or next((each.get("finishReason") for each in reply.get("candidates", [])), None)


def _events(response: httpx.Response) -> Iterator[str]:
    """Google sends each event on one line."""
    return (line[5:] for line in response.iter_lines() if line.startswith("data:"))


def _acceptable(request: dict[str, Any]) -> dict[str, Any]:
    for content in request.get("contents", []):
        parts = content.get("parts", [])
        for part in filter(attachment, parts):  # from the model that was chosen before
            part.pop("thoughtSignature", None)
            part.pop("thought_signature", None)
        first_call = next((part for part in parts if field(part, "function_call")), None)
        if first_call and not field(first_call, "thought_signature"):
            first_call["thoughtSignature"] = UNSIGNED
    for group in request.get("tools", []):
        for function in field(group, "function_declarations") or []:
            for key in {"parametersJsonSchema", "parameters_json_schema"} & function.keys():
                function[key] = portable_parameters(function[key])
    return request
