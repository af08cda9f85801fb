"""A test double for the model: it follows a script, and remembers what it was sent."""

from collections.abc import Iterator
from typing import Any, Self

lazy from google import genai

from workbook.gateway.conversation import Conversation, Model, Part
from workbook.gateway.server import Gateway

Reply = str | Part | list[Part] | Model


def call(tool: str, /, **arguments: Any) -> Part:
    return {"call": tool, "args": arguments}


class ScriptedModel(Gateway):
    """Gives its first reply to a conversation with no model turn, its second after one, and so on.

    The last reply repeats. A reply is text, a `call`, a list of calls, or a function from the
    conversation to parts. Use `client()` in this process, or launch with `env=variables()`.
    """

    def __init__(self, *replies: Reply) -> None:
        super().__init__(self._follow_script)
        self._script = replies
        self.seen: list[Conversation] = []

    def client(self) -> genai.Client:
        return genai.Client(api_key=self.key, vertexai=False, http_options={"base_url": self.url})

    def results(self) -> list[Part]:
        """The tool results in the latest conversation."""
        turns = self.seen[-1]["turns"] if self.seen else []
        return [part for turn in turns for part in turn["parts"] if "result" in part]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _follow_script(self, conversation: Conversation) -> Iterator[Part]:
        self.seen.append(conversation)
        turn = sum(turn["role"] == "model" for turn in conversation["turns"])
        reply = self._script[min(turn, len(self._script) - 1)]
        if callable(reply):
            return iter(reply(conversation))
        if isinstance(reply, str):
            return iter([{"text": reply}])
        return iter(reply if isinstance(reply, list) else [reply])
