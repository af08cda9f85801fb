"""Answer a conversation from the recordings, from a live model, or from both."""

import re
import secrets
import time
from collections import deque
from collections.abc import Iterator

from workbook import course
from workbook.gateway import misses
from workbook.gateway.conversation import Conversation, GatewayError, Model, Part, joined
from workbook.gateway.recordings import Recording, Recordings
from workbook.gateway.server import serve

PLACEHOLDER = "placeholder-"  # how the key of a gateway starts


class Gateway:
    """Gemini's API at `url`, for clients that give `key`. It serves from a thread.

    With `recordings` it replays what it can. With `live` it asks that model for the rest, and with
    `record` it keeps those replies.
    """

    def __init__(self, live: Model | None = None, live_name: str = "a scripted double") -> None:
        self.live = live
        self.live_name = live_name
        self.recordings: Recordings | None = None
        self.record = False
        self.misses: deque[tuple[int, str]] = deque(maxlen=100)
        self.replayed: deque[str] = deque(maxlen=1000)
        self.key = PLACEHOLDER + secrets.token_hex(16)
        self._server = serve(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def variables(self) -> dict[str, str]:
        """The environment that sends Gemini's clients here."""
        return {"GOOGLE_GEMINI_BASE_URL": self.url, "GOOGLE_API_KEY": self.key}

    def answer(self, conversation: Conversation) -> tuple[str, Iterator[Part]]:
        """Who answers, and the reply piece by piece."""
        lesson = course.lesson_name()
        if self.recordings and (found := self.recordings.find(conversation, lesson)):
            if self.record:  # marks it as still in use
                self.recordings.save(found._replace(conversation=conversation, lesson=lesson))
            self.replayed.append(found.model)
            return f"{found.model} (replayed)", _word_by_word(found.reply)
        if self.live:
            return self.live_name, self._ask(self.live, conversation, lesson)
        assert self.recordings
        miss = misses.explain(conversation, self.recordings, lesson)
        self.misses.append((time.perf_counter_ns(), miss))
        raise GatewayError(miss)

    def first_miss(self, since: int) -> str | None:
        """The first miss after a reading of `time.perf_counter_ns`, whichever process met it."""
        return next((miss for when, miss in list(self.misses) if when >= since), None)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _ask(self, model: Model, conversation: Conversation, lesson: str) -> Iterator[Part]:
        reply = []
        for part in model(conversation):
            reply.append(part)
            yield part
        if self.record and self.recordings:
            self.recordings.save(Recording(self.live_name, conversation, joined(reply), lesson))


def _word_by_word(reply: list[Part]) -> Iterator[Part]:
    for part in reply:
        if "text" in part:
            yield from ({"text": word} for word in re.findall(r"\s*\S+|\s+", part["text"]))
        else:
            yield part
