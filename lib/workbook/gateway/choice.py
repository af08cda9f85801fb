"""Turn the one setting, WORKBOOK_MODEL, into the plain variables that agents read."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from workbook import course
from workbook.errors import WorkbookError
from workbook.gateway.conversation import Model
from workbook.gateway.core import PLACEHOLDER, Gateway
from workbook.gateway.recordings import Recordings

DEFAULT_GEMINI = "gemini-flash-latest"
RECORDED_TIME = "2027-01-15T09:30:00+00:00"
VALUES = "replay, gemini, gemini:NAME, local, local:FILE.gguf, openai:NAME or ollama:NAME"
# Either of these would send Gemini's clients past the gateway.
BYPASSES = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")

_replaced: dict[str, tuple[str | None, str | None]] = {}  # name: (the learner's value, ours)


class Choice(NamedTuple):
    kind: str
    name: str
    settings: dict[str, str]

    @property
    def summary(self) -> str:
        return {
            "replay": "replay. Recordings of a real model answer; servers and tools run for real.",
            "gemini": f"{self.name or DEFAULT_GEMINI}, on Google's API with your key.",
            "local": f"{Path(self.name).name or 'SmolLM3-3B'} on this computer. "
            "Recorded prompts still replay.",
        }.get(self.kind, f"{self.name}, through {self.kind}.")

    def __repr__(self) -> str:
        return self.summary  # the settings hold keys


@cache
def shared_gateway() -> Gateway:
    """One for the process, so that clients and agents keep their URL when the model changes."""
    return Gateway()


def read_choice() -> Choice:
    """The choice that the environment, or else the course's `.env`, makes."""
    try:
        saved = dotenv_values(course.root() / ".env", encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WorkbookError("The file .env is not UTF-8 text. Save it again as UTF-8.") from None
    settings = {key: value for key, value in (*saved.items(), *_own_variables().items()) if value}
    value = settings.get("WORKBOOK_MODEL", "gemini" if _gemini_key(settings) else "replay")
    kind, _, name = (piece.strip() for piece in value.partition(":"))
    kind = kind.lower()
    known = kind in ("gemini", "local") or kind in (("openai", "ollama") if name else ("replay",))
    if not known:
        raise WorkbookError(
            f"WORKBOOK_MODEL is {value!r}, which names no model. Set it, in .env or the "
            f"environment, to {VALUES}."
        )
    if kind == "gemini" and not _gemini_key(settings):
        raise WorkbookError(
            "WORKBOOK_MODEL=gemini needs a key. Put GOOGLE_API_KEY=... in .env, "
            "or set WORKBOOK_MODEL=replay."
        )
    if kind == "openai" and not {"OPENAI_API_KEY", "OPENAI_BASE_URL"} & settings.keys():
        raise WorkbookError(
            "WORKBOOK_MODEL=openai needs OPENAI_API_KEY or OPENAI_BASE_URL in .env."
        )
    return Choice(kind, name, settings)


def use_model() -> Choice:
    """Make this process, and those that it launches, use the chosen model."""
    choice = read_choice()
    settings = choice.settings
    direct = [settings.get("no_proxy") or settings.get("NO_PROXY"), "127.0.0.1,localhost,::1"]
    no_proxy = "*" if direct[0] == "*" else ",".join(filter(None, direct))
    variables: dict[str, str | None] = {
        "GEMINI_MODEL": (choice.kind == "gemini" and choice.name) or DEFAULT_GEMINI,
        "GOOGLE_API_KEY": _gemini_key(settings),
        "GEMINI_API_KEY": None,  # google-genai warns when both are set
        "NO_PROXY": no_proxy,
        "ADK_SUPPRESS_EXPERIMENTAL_FEATURE_WARNINGS": "true",
        "ADK_SUPPRESS_A2A_EXPERIMENTAL_FEATURE_WARNINGS": "true",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
    }
    if os.name != "nt":  # Windows has one variable for both spellings
        variables["no_proxy"] = no_proxy
    if choice.kind != "gemini":
        gateway = _route_gateway(choice)
        variables |= gateway.variables() | dict.fromkeys(BYPASSES)
        if choice.kind == "replay" or gateway.record:
            variables["FIXED_TIME"] = RECORDED_TIME
    _export(variables)
    return choice


def use_or_share_model() -> str:
    """For a command, which a notebook may have started. Says who answers."""
    if os.environ.get("GOOGLE_API_KEY", "").startswith(PLACEHOLDER):
        return "the same as in the lesson."
    return use_model().summary


def _route_gateway(choice: Choice) -> Gateway:
    gateway = shared_gateway()
    gateway.live_name, gateway.live = _live_model(choice)
    gateway.record = choice.settings.get("WORKBOOK_RECORD") == "1" and gateway.live is not None
    replays = gateway.record or choice.kind in ("replay", "local")
    gateway.recordings = Recordings(course.root() / "data" / "recordings") if replays else None
    return gateway


def _live_model(choice: Choice) -> tuple[str, Model | None]:
    if choice.kind == "replay":
        return "", None
    from workbook.gateway import local
    from workbook.gateway.openai_api import OpenAIModel

    if choice.kind == "local":
        local.require_extra()
        weights = local.weights_at(choice.name) if choice.name else local.fetch()
        return weights.stem, local.model_for(weights)
    if choice.kind == "ollama":
        return choice.name, OpenAIModel(_ollama_url(choice.settings), choice.name)
    url = choice.settings.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    return choice.name, OpenAIModel(url, choice.name, choice.settings.get("OPENAI_API_KEY", ""))


def _ollama_url(settings: dict[str, str]) -> str:
    host = settings.get("OLLAMA_HOST", "127.0.0.1").rstrip("/")
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return f"{host}/v1"


def _gemini_key(settings: dict[str, str]) -> str | None:
    return settings.get("GOOGLE_API_KEY") or settings.get("GEMINI_API_KEY")


def _own_variables() -> dict[str, str | None]:
    """The environment as the learner left it, without what an earlier call put there."""
    earlier = {name: own for name, (own, ours) in _replaced.items() if os.environ.get(name) == ours}
    return {**os.environ, **earlier}


def _export(variables: dict[str, str | None]) -> None:
    own = _own_variables()
    for name, value in ({name: own.get(name) for name in _replaced} | variables).items():
        _replaced[name] = (own.get(name), value)
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
