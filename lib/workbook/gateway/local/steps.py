"""The steps that a plan may use: one for each tool, or for each described value of its enum.

Given `ask(agent: "A" | "B", text)` and an instruction with the lines "- A: ..." and "- B: ...", a
small model seldom joins the two. Offered `A(text)` and `B(text)` with those descriptions, it does.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from workbook.gateway.conversation import Part
from workbook.gateway.schemas import Schema, portable_parameters

REPLY = "reply"  # the step that ends a job
MOST_CLAUSES = 8
SHELL = re.compile(r"\b(bash|shell)\b", re.IGNORECASE)
CLAUSE_BREAK = re.compile(r"(?:[,;]|(?<=[.?!]))\s+(?:and |then )*|\s+and\s+(?:then )?")


class Step(NamedTuple):
    name: str
    description: str
    parameters: Schema
    tool: str
    fixed: dict[str, Any]

    @property
    def is_shell(self) -> bool:
        return bool(SHELL.search(self.description))

    def call(self, arguments: dict[str, Any]) -> Part:
        return {"call": self.tool, "args": self.fixed | arguments}

    def schema_after(self, request: str) -> Schema:
        """Told to copy the request, a small model answers it instead. Here it can only copy."""
        arguments = {
            name: {"enum": _passages(request)} if _is_a_copy(schema) and request else schema
            for name, schema in self.parameters["properties"].items()
        }
        return self.parameters | {"properties": arguments}

    def makes(self, call: Part) -> bool:
        return bool(call["call"] == self.tool and self.fixed.items() <= call["args"].items())


def steps_for(tools: list[dict[str, Any]], instruction: str) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    names = {REPLY, *(tool["name"] for tool in tools)}
    for tool in tools:
        schema = {"additionalProperties": False} | portable_parameters(tool["parameters"])
        description = tool["description"]
        if SHELL.search(description):  # the model overlooks this
            description += " It can read, write, copy and list files."
        whole = Step(tool["name"], description, schema, tool["name"], {})
        if whole.name == REPLY:
            whole = whole._replace(name=f"{REPLY}_tool")
        parts = next(_splits(whole, instruction), [])
        clash = any(part.name in names or part.name in steps for part in parts)
        steps |= {step.name: step for step in (parts if parts and not clash else [whole])}
    return steps


def _is_a_copy(schema: Schema) -> bool:
    asks = r"\b(request|message|question)\b.*\b(copied|verbatim|word for word)\b"
    return schema.get("type") == "string" and bool(re.search(asks, schema.get("description", "")))


def _passages(text: str) -> list[str]:
    """Every run of whole clauses."""
    breaks = list(islice(CLAUSE_BREAK.finditer(text), MOST_CLAUSES))
    starts, ends = [0, *(b.end() for b in breaks)], [*(b.start() for b in breaks), len(text)]
    return [text[start:end] for start in starts for end in ends if start < end]


def _splits(whole: Step, instruction: str) -> Iterator[list[Step]]:
    described = dict(re.findall(r"^[-* ]*([^:\n>]+): (.+)$", instruction, re.MULTILINE))
    arguments, required = whole.parameters["properties"], whole.parameters.get("required", [])
    for name in required:
        values = arguments[name].get("enum", [])
        if values and all(isinstance(value, str) and value in described for value in values):
            rest = whole.parameters | {
                "properties": {other: arguments[other] for other in arguments if other != name},
                "required": [other for other in required if other != name],
            }
            yield [
                Step(value, described[value], rest, whole.tool, {name: value}) for value in values
            ]
