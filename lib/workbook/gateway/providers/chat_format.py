"""A conversation in the chat format that OpenAI defined and most providers follow."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from workbook.gateway.conversation import (
    Conversation,
    GatewayError,
    Part,
    as_json,
    callable_tools,
)
from workbook.gateway.schemas import portable_parameters

Message = dict[str, Any]


def safe_name(name: str) -> str:
    """MCP allows dots and 128 characters, and providers do not."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:55]}_{digest}"


def functions(conversation: Conversation) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": tool
            | {
                "name": safe_name(tool["name"]),
                "parameters": portable_parameters(tool["parameters"]),
            },
        }
        for tool in callable_tools(conversation)
    ]


def messages(conversation: Conversation, model: str) -> Iterator[Message]:
    """What `model` attached to its turns goes back with them. Another model's is left out."""
    if conversation["system"]:
        yield {"role": "system", "content": conversation["system"]}
    unanswered: defaultdict[str, list[str]] = defaultdict(list)  # call ids, by tool
    for number, turn in enumerate(conversation["turns"]):
        text = "\n".join(part["text"] for part in turn["parts"] if "text" in part)
        calls: list[Message] = []
        attached: Message = {}
        for part in turn["parts"]:
            own = part.get("attached", {}).get(model, {})
            attached |= own.get("message", {})
            if "call" in part:
                function = {"name": safe_name(part["call"]), "arguments": as_json(part["args"])}
                call = {"id": f"call{number:03}{len(calls):02}", "type": "function"}
                calls.append(call | {"function": function} | own.get("call", {}))
                unanswered[part["call"]].append(calls[-1]["id"])
            elif "result" in part:
                if not unanswered[part["result"]]:
                    raise GatewayError(
                        f"The conversation has a result of {part['result']} but no call of it.\n"
                        "Append the model's own turn before the results."
                    )
                ident = unanswered[part["result"]].pop(0)
                yield {"role": "tool", "tool_call_id": ident, "content": as_json(part["value"])}
        if turn["role"] == "model":
            attached |= {"tool_calls": calls} if calls else {}
            yield {"role": "assistant", "content": text} | attached
        elif text:
            yield {"role": "user", "content": text}


def call_part(conversation: Conversation, name: str, arguments: Any) -> Part:
    names = {safe_name(tool["name"]): tool["name"] for tool in conversation["tools"]}
    try:
        values = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments or {}
    except ValueError:
        values = None
    if not isinstance(values, dict):
        raise GatewayError(f"The model's arguments for {name} are not a JSON object.\nAsk again.")
    return {"call": names.get(name, name), "args": values}
