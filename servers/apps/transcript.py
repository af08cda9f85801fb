"""What was said in a conversation: all that the page draws, and all that is saved."""

import json
from typing import Any, Literal

from pydantic import BaseModel

from workbook.hosts.events import Artifact, Event, Status, Text, ToolCall, ToolResult

FORMAT = 1
QUESTIONS = ("input-required", "auth-required")


class Entry(BaseModel):
    kind: Literal["answer", "call", "result", "failure", "status", "question", "artifact", "error"]
    title: str = ""
    text: str = ""


class Turn(BaseModel):
    prompt: str
    entries: list[Entry] = []

    def add(self, event: Event) -> None:
        if isinstance(event, Text) and self.entries and self.entries[-1].kind == "answer":
            self.entries[-1].text += event.text
        elif [entry := _entry(event)] != self.entries[-1:] or entry.kind != "status":
            self.entries.append(entry)

    @property
    def remembered(self) -> bool:
        """A chat forgets a message that failed before any tool was called."""
        kinds = {entry.kind for entry in self.entries}
        return "error" not in kinds or "call" in kinds


class Agent(BaseModel):
    url: str
    name: str
    description: str
    examples: list[str]


class Transcript(BaseModel):
    format: int = FORMAT
    agent: Agent | None = None
    """None in a conversation with a model and MCP tools."""
    turns: list[Turn] = []
    chat: dict[str, Any] | None = None
    """What the chat needs to go on: the model's history, or the agent's context and task."""


def _entry(event: Event) -> Entry:
    match event:
        case Text(text):
            return Entry(kind="answer", text=text)
        case ToolCall(name, arguments):
            return Entry(kind="call", title=name, text=_json(arguments))
        case ToolResult(name, text, failed):
            return Entry(kind="failure" if failed else "result", title=name, text=text)
        case Status(state, text):
            return Entry(
                kind="question" if state in QUESTIONS else "status", title=state, text=text
            )
        case Artifact(name, data):
            return Entry(kind="artifact", title=name, text=_json(data))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
