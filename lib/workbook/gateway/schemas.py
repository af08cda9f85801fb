"""Any JSON Schema that MCP allows for a tool, in the subset that every provider takes.

The result may allow more than the original. The tool's own server still checks each call.
"""

import json
from itertools import count
from typing import Any
from urllib.parse import unquote

from workbook.gateway.conversation import GatewayError, as_json

Schema = dict[str, Any]
MOST_PARTS = 5000  # references to references can multiply without end
DEEPEST = 50
KEPT = ("type", "description", "default", "enum", "minimum", "maximum", "minItems", "maxItems")
# Providers disagree on these, so the model is told them in words.
DESCRIBED = ("pattern", "format", "minLength", "maxLength", "multipleOf", "uniqueItems")
DESCRIBED_BOUNDS = ("exclusiveMinimum", "exclusiveMaximum")


def portable(root: Schema) -> Schema:
    parts = count()

    def simplified(schema: Any, inside: tuple[str, ...]) -> Schema:
        """`inside` has an entry for each level: the reference that led to it, if one did."""
        if next(parts) > MOST_PARTS or len(inside) > DEEPEST:
            raise GatewayError(
                f"A schema has more than {MOST_PARTS:,} parts or {DEEPEST} levels.\n"
                "Make it simpler, or leave its tool out with excludeTools."
            )
        if not isinstance(schema, dict):
            return {}

        def inner(part: Any) -> Schema:
            return simplified(part, (*inside, ""))

        result = _own_keywords(schema)
        if isinstance(schema.get("properties"), dict):
            result["properties"] = {name: inner(p) for name, p in schema["properties"].items()}
        if isinstance(extra := schema.get("additionalProperties"), dict):
            result["additionalProperties"] = inner(extra)
        items = schema.get("prefixItems") or schema.get("items")
        if items is not None:
            result["items"] = inner({"anyOf": items} if isinstance(items, list) else items)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            result["anyOf"] = [inner(option) for option in options]
        for part in schema.get("allOf", []):
            result = _merged(inner(part), result)
        if (pointer := schema.get("$ref")) and isinstance(pointer, str):
            target = _target(root, pointer)
            if pointer in inside:  # a recursive schema ends here
                target = {"type": target["type"]} if "type" in target else {}
            result = _merged(simplified(target, (*inside, pointer)), result)
        if "array" in result.get("type", ""):
            result.setdefault("items", {})
        return result

    return simplified(root, ("#",))


def portable_parameters(schema: Schema) -> Schema:
    """At the top, providers take only a plain object."""
    top = portable(schema)
    for option in top.get("anyOf", []):
        known = top.setdefault("properties", {})
        for name, part in option.get("properties", {}).items():
            known[name] = part if known.get(name, part) == part else {"anyOf": [known[name], part]}
    properties = top.get("properties", {})
    result = {"type": "object", "properties": properties}
    if required := [name for name in top.get("required", []) if name in properties]:
        result["required"] = required
    return result | {key: top[key] for key in ["additionalProperties"] if key in top}


def _own_keywords(schema: Schema) -> Schema:
    result = {key: schema[key] for key in KEPT if key in schema}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if isinstance(schema.get("required"), list):
        result["required"] = schema["required"]
    rules = [f"{k}: {json.dumps(schema[k])}" for k in DESCRIBED + DESCRIBED_BOUNDS if k in schema]
    if rules:
        result["description"] = f"{schema.get('description', '')} ({', '.join(rules)})".strip()
    return result


def _merged(base: Schema, over: Schema) -> Schema:
    result = base | over
    if "properties" in base and "properties" in over:
        result["properties"] = base["properties"] | over["properties"]
    if "required" in base and "required" in over:
        result["required"] = list(dict.fromkeys(base["required"] + over["required"]))
    return result


def _target(root: Schema, pointer: str) -> Schema:
    """A reference to another document, or to nothing, allows anything."""
    first, *steps = unquote(pointer).split("/")
    node: Any = root if first == "#" else {}
    for step in steps:
        children = {str(n): v for n, v in enumerate(node)} if isinstance(node, list) else node
        name = step.replace("~1", "/").replace("~0", "~")
        node = children.get(name) if isinstance(children, dict) else None
    return node if isinstance(node, dict) else {}


def call_form(name: str, parameters: Schema) -> str:
    """A tool's arguments in few words, for a small model or a person."""
    arguments, required = parameters["properties"], parameters.get("required", [])
    typed = (f"{n}{'' if n in required else '?'}: {signature(s)}" for n, s in arguments.items())
    notes = (f"\n  {n}: {s['description']}" for n, s in arguments.items() if "description" in s)
    return f"{name} ({', '.join(typed)}){''.join(notes)}"


def signature(schema: Schema) -> str:
    if "enum" in schema:
        return " | ".join(map(as_json, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(map(signature, schema["anyOf"]))
    rules = {key: schema[key] for key in schema if key not in ("description", "default")}
    return str(rules["type"]) if [*rules] == ["type"] else as_json(rules)
