"""Where a provider is, and what to tell the learner when it refuses."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

lazy import httpx

from workbook.base.proxies import is_loopback
from workbook.base.secrets.masking import mask
from workbook.base.secrets.shapes import MASK
from workbook.gateway.conversation import GatewayError

SILENCE_SECONDS = 600
CONNECT_SECONDS = 10
SHOWN_CHARACTERS = 400
MOST_TOOLS = 128
UNSTATED_WAIT = 5.0


@dataclass
class Endpoint:
    kind: str
    url: str
    name: str
    key: str = field(default="", repr=False)

    @cached_property
    def http(self) -> httpx.Client:
        timeout = httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
        return httpx.Client(base_url=self.url, timeout=timeout, trust_env=not is_loopback(self.url))

    @contextmanager
    def request(self, method: str, path: str, **options: object) -> Iterator[httpx.Response]:
        try:
            with self.http.stream(method, path, **options) as response:  # type: ignore[arg-type]
                yield response
        except httpx.HTTPError as error:
            raise self.unreachable(error) from None

    def unreachable(self, error: BaseException) -> GatewayError:
        step = "Start it" if is_loopback(self.url) else "Check your connection and proxy"
        return GatewayError(
            f"No answer from {mask(self.url)} ({self._short(repr(error))}).\n"
            f"{step}, or choose another model."
        )

    def refusal(
        self, status: int, body: str, headers: Mapping[str, str] | None = None, tools: int = 0
    ) -> GatewayError:
        said = self._short(_message_in(body))
        status = 401 if "API key not valid" in said or "API key expired" in said else status
        wait = _wait_in(body, headers or {}) if status == 429 else None
        step = next_step(self.kind, status, body, tools)
        return GatewayError(
            f"{self.name} answered {status}: {said}\n{step}", max(status, 400), wait
        )

    def _short(self, text: str) -> str:
        text = mask(text.replace(self.key, MASK) if self.key else text)
        return " ".join(text.split())[:SHOWN_CHARACTERS]


def next_step(kind: str, status: int, body: str, tools: int = 0) -> str:
    same = kind if kind == "gemini" and status != 404 else f"{kind}:NAME"
    choose = f'lesson.use("{same}") or `workbook model {same}`'
    if status == 400 and tools > MOST_TOOLS:
        return (
            f"It was offered {tools} tools. Offer at most {MOST_TOOLS}, "
            "with includeTools or excludeTools in the config."
        )
    if status == 413 or (
        status == 400 and re.search("context.(length|size|window)|too long", body)
    ):
        more = ", or raise OLLAMA_CONTEXT_LENGTH in .env" if kind == "ollama" else ""
        return f"The conversation is too long for it. Start a new one{more}."
    if status == 429 and "insufficient_quota" in body:
        status = 402
    if status == 404 and kind == "ollama":
        return "Fetch the model with `ollama pull NAME`. `ollama list` shows those that you have."
    if status >= 500:
        return "The fault is the provider's. Try again in a while."
    return {
        401: f"The key was refused. To give another, run {choose}.",
        402: "The account has no credit left. Add some, or choose another model.",
        403: "The key may not use this model, or not from this region. Check it with the provider.",
        404: f"Models are retired often. Name a current one: {choose}.",
        429: "The quota is used up for now. Run this again later. To spend it on new prompts "
        f'alone, run lesson.use("{same}", replay=True).',
    }.get(status, "It did not accept this request. Change what it names, or choose another model.")


def _message_in(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    return body


def _wait_in(body: str, headers: Mapping[str, str]) -> float | None:
    """None if waiting will not help. Gemini asks for a short wait even when the day is spent."""
    if "PerDay" in body or "insufficient_quota" in body:
        return None
    stated = re.search(r'"retryDelay": ?"(\d+\.?\d*)s"', body)
    stated = stated or re.fullmatch(r"(\d+\.?\d*)", headers.get("retry-after", ""))
    return float(stated[1]) if stated else UNSTATED_WAIT
