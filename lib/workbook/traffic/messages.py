"""Read the wire log back as messages, each reply tied to its request."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from workbook.traffic.capture import KEPT_BYTES

MODEL = "model"
_SSE_FIELD = re.compile(r"(event|data|id|retry):")


@dataclass
class Message:
    time: int
    sender: str
    receiver: str
    link: str
    line: str
    """HTTP's request line or status. Empty on stdio, and for a stream's later events."""
    headers: dict[str, str]
    text: str
    size: int
    request: Message | None = field(default=None, repr=False)
    """What this message answers, if it is a reply."""

    @cached_property
    def body(self) -> Any:
        """The JSON that the message carries, or None."""
        text = self.text
        if self.is_event:
            text = "\n".join(line[5:] for line in text.split("\n") if line.startswith("data:"))
        try:
            return json.loads(text)
        except ValueError, RecursionError:
            return None

    @cached_property
    def fields(self) -> dict[str, Any]:
        """The body if it is an object. Of one that was cut short, its id and method."""
        if self.size > KEPT_BYTES:
            found = re.findall(r'"(id|method)":\s*(\d{1,18}|"[\w/.-]*")', self.text[:200])
            return {name: json.loads(value) for name, value in reversed(found)}
        return self.body if isinstance(self.body, dict) else {}

    @property
    def method(self) -> str | None:
        """The JSON-RPC method of a request or a notification."""
        return str(self.fields["method"]) if "method" in self.fields else None

    @property
    def with_model(self) -> bool:
        return MODEL in (self.sender, self.receiver)

    @property
    def is_event(self) -> bool:
        return self.link.startswith("http") and bool(_SSE_FIELD.match(self.text))

    @property
    def status(self) -> int | None:
        return int(self.line[:3]) if self.line[:3].isdigit() else None


def read(folder: Path) -> list[Message]:
    callers: dict[int, str] = {}
    exchanges: dict[str, Message] = {}
    waiting: dict[tuple[str, ...], Message] = {}
    messages = []
    for time, record in sorted(_records(folder), key=lambda entry: entry[0]):
        if "port" in record:
            callers[record["port"]] = record["name"]
            continue
        for party in ("sender", "receiver"):
            if isinstance(record[party], int):
                record[party] = callers.get(record[party], "client")
        record["headers"] = dict(record["headers"])
        message = Message(time, **record)
        messages.append(message)

        on_http = message.link.startswith("http")
        opener = exchanges.setdefault(message.link, message) if on_http else message
        ident = ("" if on_http else message.link, str(message.fields.get("id")))
        if message.method:
            waiting[message.sender, message.receiver, *ident] = message
        elif opener is not message and opener.method:
            message.request = opener
        else:  # on stdio and on a GET stream, only the id says what a reply is for
            asked = waiting.get((message.receiver, message.sender, *ident))
            fallback = opener if opener is not message else None
            message.request = asked if asked and "jsonrpc" in message.text[:200] else fallback
    return messages


def _records(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for path in folder.glob("*.wire"):
        with path.open("rb") as lines:
            for line in lines:
                time, _, record = line.partition(b" ")
                with suppress(ValueError):  # it is still being written, or the disk was full
                    yield int(time), json.loads(record)
