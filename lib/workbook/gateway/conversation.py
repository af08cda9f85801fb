"""A Gemini request reduced to what the model sees, the same from every client.

    {"system": "...", "tools": [{"name", "description", "parameters"}],
     "turns": [{"role": "user" | "model", "parts": [PART]}], "options": {...}}

A part is {"text": ...}, {"call": name, "args": ...} or {"result": name, "value": ...}.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Conversation = dict[str, Any]
Part = dict[str, Any]
Model = Callable[[Conversation], Iterator[Part]]


class GatewayError(Exception):
    """Reaches the client as a Gemini API error."""

    def __init__(self, message: str, status: int = 400, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


def from_gemini(request: dict[str, Any]) -> Conversation:
    turns: list[dict[str, Any]] = []
    for content in request["contents"]:
        role = content.get("role") or "user"
        parts = [_part(part) for part in content.get("parts", []) if not part.get("thought")]
        if role == "model" and turns and turns[-1]["role"] == role:  # a reply kept chunk by chunk
            parts = turns.pop()["parts"] + parts
        turns.append({"role": role, "parts": joined(parts) if role == "model" else parts})
    instruction = _field(request, "system_instruction") or {}
    return {
        "system": "\n".join(part["text"] for part in instruction.get("parts", [])),
        "tools": [_tool(tool) for group in request.get("tools", []) for tool in _functions(group)],
        "turns": turns,
        "options": _options(request),
    }


def to_gemini(part: Part) -> dict[str, Any]:
    if "call" in part:
        return {"functionCall": {"name": part["call"], "args": part["args"]}}
    return part


def joined(parts: Iterable[Part]) -> list[Part]:
    """The same parts with neighbouring pieces of text made one."""
    whole: list[Part] = []
    for part in parts:
        if "text" in part and whole and "text" in whole[-1]:
            whole[-1] = {"text": whole[-1]["text"] + part["text"]}
        elif part.get("text") != "":
            whole.append(part)
    return whole


def _field(holder: dict[str, Any], name: str) -> Any:
    """Gemini's API takes each field in snake case and in camel case, and clients send both."""
    return holder.get(name, holder.get(_camel(name)))


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def _part(part: dict[str, Any]) -> Part:
    if "text" in part:
        return {"text": part["text"]}
    if call := _field(part, "function_call"):
        return {"call": call["name"], "args": call.get("args") or {}}
    if result := _field(part, "function_response"):
        return {"result": result["name"], "value": result.get("response")}
    raise GatewayError(f"Only WORKBOOK_MODEL=gemini takes a part with {', '.join(part)}.")


def _functions(group: dict[str, Any]) -> Any:
    functions = _field(group, "function_declarations")
    if functions is None and group:
        raise GatewayError(f"Only WORKBOOK_MODEL=gemini has the built-in tool {', '.join(group)}.")
    return functions or []


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    schema = _field(tool, "parameters_json_schema") or _json_schema(tool.get("parameters") or {})
    # Python 3.13 began to strip the indentation from docstrings.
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
    config = _field(request, "generation_config") or {}
    calling = _field(_field(request, "tool_config") or {}, "function_calling_config") or {}
    schema = _field(config, "response_json_schema") or _json_schema(
        _field(config, "response_schema") or {}
    )
    if not schema and _field(config, "response_mime_type") == "application/json":
        schema = {"type": "object"}
    options = {
        "schema": schema or None,
        "tool_choice": {"ANY": "required", "NONE": "none"}.get(calling.get("mode", "")),
        "allowed_tools": _field(calling, "allowed_function_names"),
        "max_tokens": _field(config, "max_output_tokens"),
        "stop": _field(config, "stop_sequences"),
    }
    return {name: value for name, value in options.items() if value}
