"""A small model's usual slips, caught in a call before the client sees it."""

import re
from typing import Any

from workbook.gateway.conversation import Conversation, Part, as_json
from workbook.gateway.local.prompt import failed
from workbook.gateway.schemas import Schema


def doubt(call: Part, job: list[Part], conversation: Conversation) -> str | None:
    """Why the call should not be made, in the model's own voice."""
    same = [n for n, part in enumerate(job) if {key: part.get(key) for key in call} == call]
    has_failed = any(failed(part.get("value")) for n in same for part in job[n + 1 : n + 2])
    if has_failed or len(same) > 1 or len(job) - 2 in same:
        return f"I have tried {call['call']} already, so I need another tool."
    for name, value in call["args"].items():
        if name == "url" and "://" not in str(value):
            return f"{call['call']} takes only a web address, so I need another tool."
        is_id = re.search(r"(^|_)id$|[a-z]Id$", name) or re.fullmatch(r"\S+@\S+", str(value))
        if is_id and not mentions(conversation, value):
            return f"I do not know the {name} yet, so I must look it up with a tool."
    return None


def without_inventions(
    arguments: dict[str, Any], schema: Schema, conversation: Conversation
) -> dict[str, Any]:
    """An optional number that nobody spoke of, such as a limit, is left to its default."""
    said = [p.get("text", p.get("value")) for t in conversation["turns"] for p in t["parts"]]
    return {
        name: value
        for name, value in arguments.items()
        if name in schema.get("required", [])
        or not isinstance(value, int | float)
        or isinstance(value, bool)
        or any(mentions(said, word) for word in (value, *name.split("_")))
    }


def mentions(said: Any, value: Any) -> bool:
    text = as_json(said).replace("\\n", " ")
    return bool(re.search(rf"(?<!\w){re.escape(str(value))}(?!\w)", text, re.IGNORECASE))
