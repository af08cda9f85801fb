"""A GGUF model in llama.cpp, started on the first unrecorded prompt, behind the planner."""

import secrets
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from workbook.base import course
from workbook.gateway.conversation import Conversation, CutOff, GatewayError, Part
from workbook.gateway.local import weights
from workbook.gateway.local.engine import Messages
from workbook.gateway.local.planner import Planner
from workbook.gateway.providers.endpoint import Endpoint
from workbook.processes import lifeline
lazy from workbook.gateway.providers.openai_api import FAILURES, client_for, failure

LONGEST_ANSWER = 1024


class LlamaEngine:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = client_for(endpoint)

    def write(self, messages: Messages, start: str, **limits: Any) -> Iterator[str]:
        # Or a tool's result could end its turn and start one of its own, with <|im_end|>.
        plain = [each | {"content": each["content"].replace("<|", "< |")} for each in messages]
        template = self._endpoint.url.removesuffix("v1") + "apply-template"
        try:
            filled = self._client.post(template, body={"messages": plain}, cast_to=dict[str, str])
            with self._client.completions.create(
                model=self._endpoint.name,
                prompt=filled["prompt"] + start,
                stream=True,
                extra_body={"temperature": 0, "max_tokens": LONGEST_ANSWER} | limits,
            ) as chunks:
                for choice in (choice for chunk in chunks for choice in chunk.choices):
                    yield choice.text
                    if choice.finish_reason == "length":
                        raise CutOff()
        except FAILURES as error:
            raise failure(self._endpoint, error) from None


class LocalModel:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._running: tuple[subprocess.Popen[bytes], Planner] | None = None

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        weights.CACHE.mkdir(parents=True, exist_ok=True)
        # One answer uses every core, and two at once take far longer than one after the other.
        with FileLock(weights.CACHE / "answer.lock"):
            if not self._running or self._running[0].poll() is not None:
                self._running = self._start()
            yield from self._running[1](conversation)

    def _start(self) -> tuple[subprocess.Popen[bytes], Planner]:
        key = secrets.token_hex()
        with course.log_file("local-model").open("wb") as log:
            process = lifeline.spawn(
                "workbook.gateway.local.llama", str(self._file), stdout=subprocess.PIPE, stderr=log
            )
        assert process.stdin and process.stdout
        process.stdin.write(f"{key}\n".encode())
        address = process.stdout.readline().decode().strip()
        if not address:
            raise GatewayError(
                f"The local model did not start:\n{course.log_tail('local-model', 6)}"
            )
        return process, Planner(
            LlamaEngine(Endpoint("local", f"{address}/v1", self._file.stem, key))
        )


model_for = cache(LocalModel)
"""Setting up again must not load a second copy."""
