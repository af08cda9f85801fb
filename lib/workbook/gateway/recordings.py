"""A real model's replies, one file each, named by a hash of the conversation that they answer."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from workbook.base.keeping import write_whole
from workbook.gateway.conversation import Conversation, Part

FORMAT = 1
CHANGES_EVERY_RUN = re.compile(
    r"(?P<id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"|(?:(?<=127\.0\.0\.1:)|(?<=localhost:))(?P<port>\d{4,5})"
)


class Recording(NamedTuple):
    model: str
    conversation: Conversation
    reply: list[Part]
    lesson: str


class Aliases:
    """Numbered stand-ins for the ids and ports in one conversation."""

    def __init__(self, conversation: Conversation) -> None:
        self._aliases: dict[str, str] = {}
        counts: Counter[str | None] = Counter()
        for match in CHANGES_EVERY_RUN.finditer(json.dumps(conversation, sort_keys=True)):
            if match[0] not in self._aliases:
                counts[match.lastgroup] += 1
                self._aliases[match[0]] = f"<{match.lastgroup} {counts[match.lastgroup]}>"

    def hide(self, value: Any) -> Any:
        text = CHANGES_EVERY_RUN.sub(lambda m: self._aliases.get(m[0], m[0]), json.dumps(value))
        return json.loads(text)

    def reveal(self, value: Any) -> Any:
        text = json.dumps(value)
        for real, alias in self._aliases.items():
            text = text.replace(alias, real)
        return json.loads(text)


class Recordings:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __iter__(self) -> Iterator[Recording]:
        return (_load(path) for path in sorted(self._folder.glob("*/*.json")))

    def find(self, conversation: Conversation, lesson: str) -> Recording | None:
        """The recording of exactly this conversation: the lesson's own, or else any other's."""
        aliases = Aliases(conversation)
        name = _file_name(aliases.hide(conversation))
        paths = sorted(self._folder.glob(f"*/{name}"), key=lambda path: path.parent.name != lesson)
        if not paths:
            return None
        recording = _load(paths[0])
        return recording._replace(reply=aliases.reveal(recording.reply))

    def save(self, recording: Recording) -> None:
        aliases = Aliases(recording.conversation)
        conversation, reply = aliases.hide(recording.conversation), aliases.hide(recording.reply)
        stored = {"format": FORMAT, "model": recording.model, "conversation": conversation}
        text = json.dumps(stored | {"reply": reply}, indent=1, ensure_ascii=False) + "\n"
        write_whole(self._folder / recording.lesson / _file_name(conversation), text.encode())


def _file_name(conversation: Conversation) -> str:
    text = json.dumps(conversation, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16] + ".json"


def _load(path: Path) -> Recording:
    stored = json.loads(path.read_bytes())
    return Recording(stored["model"], stored["conversation"], stored["reply"], path.parent.name)
