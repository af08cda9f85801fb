"""A Gemini request reduced to what the model sees, the same from every client.

    {"system": "...", "tools": [{"name", "description", "parameters"}],
     "turns": [{"role": "user" | "model", "parts": [PART]}], "options": {...}}

A part is {"text": ...}, {"call": name, "args": ...} or {"result": name, "value": ...}.
A model's part may also have "attached": what its provider wants back with it. Gemini's clients
carry that as a thought signature.
"""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Conversation = dict[str, Any]
Part = dict[str, Any]
Reply = dict[str, Any]  # in Gemini's own form
Model = Callable[[Conversation], Iterator[Part]]

OUR_SIGNATURE = base64.b64encode(b"workbook:").decode()


class GatewayError(Exception):
    """Reaches the client as a Gemini API error."""

    def __init__(self, message: str, status: int = 400, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class CutOff(GatewayError):
    def __init__(self) -> None:
        super().__init__(
            "The model's answer was cut off at its length limit.\nAsk for less at a time."
        )


def require_whole(ending: str | None) -> None:
    """Given any provider's word for why an answer ended."""
    word = (ending or "").lower()
    if word in ("length", "max_tokens", "model_length"):
        raise CutOff()
    if not word:
        raise GatewayError("The model's answer broke off before its end.\nAsk again.")
    if word not in ("stop", "tool_calls", "function_call", "eos", "end_turn", "stop_sequence"):
        raise GatewayError(
            f"The provider stopped the answer ({ending}), so it is incomplete.\nAsk in other words."
        )


def from_gemini(request: dict[str, Any]) -> Conversation:
    turns: list[dict[str, Any]] = []
    for content in request["contents"]:
        role = content.get("role") or "user"
        parts = [
            _part(part) | attachment(part)
            for part in content.get("parts", [])
            if not part.get("thought")
        ]
        if role == "model" and turns and turns[-1]["role"] == role:  # a reply kept chunk by chunk
            parts = turns.pop()["parts"] + parts
        turns.append({"role": role, "parts": joined(parts) if role == "model" else parts})
    instruction = field(request, "system_instruction") or {}
    return {
        "system": "\n".join(part["text"] for part in instruction.get("parts", [])),
        "tools": [_tool(tool) for group in request.get("tools", []) for tool in _functions(group)],
        "turns": turns,
        "options": _options(request),
    }


def to_gemini(part: Part) -> dict[str, Any]:
    called = "call" in part and {"functionCall": {"name": part["call"], "args": part["args"]}}
    result: dict[str, Any] = called or {"text": part["text"]}
    if "attached" in part:
        packed = base64.b64encode(json.dumps(part["attached"]).encode()).decode()
        result["thoughtSignature"] = OUR_SIGNATURE + packed
    return result


def reply_of(model: str, parts: Iterable[Part], ending: str | None = "STOP") -> Reply:
    content = {"role": "model", "parts": [to_gemini(part) for part in parts] or [{"text": ""}]}
    candidate = {"content": content} | ({"finishReason": ending} if ending else {})
    # The gateway counts no tokens, but ADK logs a warning for each reply with no figures.
    usage = dict.fromkeys(["promptTokenCount", "candidatesTokenCount", "totalTokenCount"], 0)
    return {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}


def attachment(gemini_part: dict[str, Any]) -> Part:
    signature = field(gemini_part, "thought_signature") or ""
    if not signature.startswith(OUR_SIGNATURE):
        return {}
    packed = signature.removeprefix(OUR_SIGNATURE) + "=="
    return {"attached": json.loads(base64.urlsafe_b64decode(packed))}


def bare(parts: Iterable[Part]) -> list[Part]:
    """Without attachments, which differ from run to run."""
    return [{key: part[key] for key in part if key != "attached"} for part in parts]


def joined(parts: Iterable[Part]) -> list[Part]:
    """The same parts with neighbouring pieces of text made one."""
    whole: list[Part] = []
    for part in parts:
        if "text" in part and whole and "text" in whole[-1]:
            whole[-1] = whole[-1] | part | {"text": whole[-1]["text"] + part["text"]}
        elif part != {"text": ""}:
            whole.append(part)
    return whole


def callable_tools(conversation: Conversation) -> list[dict[str, Any]]:
    allowed = conversation["options"].get("allowed_tools")
    return [tool for tool in conversation["tools"] if not allowed or tool["name"] in allowed]


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def field(holder: dict[str, Any], name: str) -> Any:
    """Gemini's API takes each field in snake case and in camel case, and clients send both."""
    return holder.get(name, holder.get(_camel(name)))


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def _part(part: dict[str, Any]) -> Part:
    if "text" in part or part.keys() <= {"thoughtSignature", "thought_signature"}:
        return {"text": part.get("text", "")}
    if call := field(part, "function_call"):
        return {"call": call["name"], "args": call.get("args") or {}}
    if result := field(part, "function_response"):
        return {"result": result["name"], "value": result.get("response")}
    raise GatewayError(f"Only WORKBOOK_MODEL=gemini takes a part with {', '.join(part)}.")


def _functions(group: dict[str, Any]) -> Any:
    functions = field(group, "function_declarations")
    if functions is None and group:
        raise GatewayError(f"Only WORKBOOK_MODEL=gemini has the built-in tool {', '.join(group)}.")
    return functions or []


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    schema = field(tool, "parameters_json_schema") or _json_schema(tool.get("parameters") or {})
    # Clients differ in how much of a docstring's indentation they keep.
    description = "\n".join(line.strip() for line in tool.get("description", "").splitlines())
    return {
        "name": tool["name"],
        "description": description.strip(),
        "parameters": {"type": "object", "properties": {}} | schema,
    }


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Gemini's own schema dialect as JSON Schema."""
    result = {_camel(name): value for name, value in schema.items()}
    result.pop("propertyOrdering", None)
    if "type" in result:
        kind = result["type"].lower()
        result["type"] = [kind, "null"] if result.pop("nullable", False) else kind
    if "properties" in result:
        result["properties"] = {key: _json_schema(sub) for key, sub in result["properties"].items()}
    if "items" in result:
        result["items"] = _json_schema(result["items"])
    if "anyOf" in result:
        result["anyOf"] = [_json_schema(option) for option in result["anyOf"]]
    return result


def _options(request: dict[str, Any]) -> dict[str, Any]:
    config = field(request, "generation_config") or {}
    calling = field(field(request, "tool_config") or {}, "function_calling_config") or {}
    schema = field(config, "response_json_schema") or _json_schema(
        field(config, "response_schema") or {}
    )
    if not schema and field(config, "response_mime_type") == "application/json":
        schema = {"type": "object"}
    options = {
        "schema": schema or None,
        "tool_choice": {"ANY": "required", "NONE": "none"}.get(calling.get("mode", "")),
        "allowed_tools": field(calling, "allowed_function_names"),
        "max_tokens": field(config, "max_output_tokens"),
        "stop": field(config, "stop_sequences"),
    }
    return {name: value for name, value in options.items() if value}
