"""Answer a request from the recordings, from a live model, or from both."""

import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from workbook.base import course
from workbook.base.gemini import LONGEST_WAIT, RETRIES
from workbook.errors import WorkbookError
from workbook.gateway import misses
from workbook.gateway.conversation import (
    Conversation,
    CutOff,
    GatewayError,
    Model,
    Part,
    Reply,
    as_json,
    bare,
    field,
    from_gemini,
    joined,
    reply_of,
)
from workbook.gateway.recordings import Recording, Recordings
lazy from workbook.gateway.providers.gemini_api import GeminiAPI


class Failure(NamedTuple):
    when: int
    request: int
    message: str


class Answerer:
    """Chooses who answers a request.

    With `recordings` it replays what it can. It asks `live` or `google` for the rest, and with
    `record` it keeps those replies. A `stand_in` goes before them all.
    """

    def __init__(self, live: Model | None, live_name: str) -> None:
        self.live = live
        self.live_name = live_name
        self.google: GeminiAPI | None = None
        self.stand_in: Model | None = None
        self.recordings: Recordings | None = None
        self.record = False
        self.refresh: Callable[[], object] = lambda: None  # runs before each answer
        self.tell: Callable[[str], object] = lambda text: print(text, file=sys.stderr, flush=True)
        self.failures: deque[Failure] = deque(maxlen=100)
        self.replayed: deque[str] = deque(maxlen=1000)

    def replies(self, path: str, request: dict[str, Any], waits: bool = True) -> Iterator[Reply]:
        """The reply, or each piece of a streamed one."""
        identity = hash(as_json(request))
        try:
            yield from self._after_rate_limits(path, request, RETRIES if waits else 0)
        except (GatewayError, WorkbookError) as error:
            self.failures.append(Failure(time.perf_counter_ns(), identity, str(error)))
            if isinstance(error, WorkbookError):
                raise GatewayError(str(error)) from None
            raise
        for failure in [each for each in list(self.failures) if each.request == identity]:
            with suppress(ValueError):  # the client tried again, and all is well
                self.failures.remove(failure)

    def first_failure(self, since: int) -> str | None:
        """The first after a reading of `time.perf_counter_ns`, whichever process met it."""
        return next((each.message for each in list(self.failures) if each.when >= since), None)

    def _after_rate_limits(
        self, path: str, request: dict[str, Any], retries: int
    ) -> Iterator[Reply]:
        while True:
            self.refresh()
            replies = self._replies(path, request)
            try:
                return chain([next(replies)], replies)
            except GatewayError as error:
                wait = error.retry_after
                if wait is None or wait > LONGEST_WAIT or not retries:
                    raise
            self.tell(f"The model's rate limit is reached. Waiting {wait:.0f} s.")
            time.sleep(wait)
            retries -= 1

    def _replies(self, path: str, request: dict[str, Any]) -> Iterator[Reply]:
        streamed = ":streamGenerateContent" in path
        name, said = self.live_name, []
        try:
            if self.google and not self.stand_in and not self._is_recorded(request):
                yield from self.google.generate(path, request)
                return
            name, parts = self._answer(from_gemini(request))
            for part in parts:
                if streamed:
                    yield reply_of(name, [part], ending=None)
                else:
                    said.append(part)
        except CutOff:
            if not field(field(request, "generation_config") or {}, "max_output_tokens"):
                raise
            self.tell("The answer was cut off at the max_output_tokens that the request set.")
            if not self.google:  # its own last reply has said so
                yield reply_of(name, joined(said), ending="MAX_TOKENS")
        else:
            yield reply_of(name, joined(said))

    def _is_recorded(self, request: dict[str, Any]) -> bool:
        with suppress(GatewayError):  # it holds something that only Gemini takes
            return bool(self.recordings and self._recording_of(from_gemini(request)))
        return False

    def _recording_of(self, conversation: Conversation) -> Recording | None:
        if not self.recordings:
            return None
        return self.recordings.find(_bare(conversation), course.lesson_name())

    def _answer(self, conversation: Conversation) -> tuple[str, Iterator[Part]]:
        """Who answers, and the reply piece by piece."""
        lesson = course.lesson_name()
        if self.stand_in:
            return "you", self.stand_in(conversation)
        if self.recordings and (found := self._recording_of(conversation)):
            if self.record:  # marks it as still in use
                self.recordings.save(
                    found._replace(conversation=_bare(conversation), lesson=lesson)
                )
            self.replayed.append(found.model)
            return f"{found.model} (replayed)", _word_by_word(found.reply)
        if self.live:
            return self.live_name, self._ask(self.live, conversation, lesson)
        assert self.recordings
        raise GatewayError(misses.explain(_bare(conversation), self.recordings, lesson))

    def _ask(self, model: Model, conversation: Conversation, lesson: str) -> Iterator[Part]:
        reply = []
        for part in model(conversation):
            reply.append(part)
            yield part
        if self.record and self.recordings:
            whole = joined(bare(reply))
            self.recordings.save(Recording(self.live_name, _bare(conversation), whole, lesson))


def _bare(conversation: Conversation) -> Conversation:
    turns = [
        turn | {"parts": joined(bare(turn["parts"]))} if turn["role"] == "model" else turn
        for turn in conversation["turns"]
    ]
    return conversation | {"turns": turns}


def _word_by_word(reply: list[Part]) -> Iterator[Part]:
    for part in reply:
        if "text" in part:
            yield from ({"text": word} for word in re.findall(r"\s*\S+|\s+", part["text"]))
        else:
            yield part
