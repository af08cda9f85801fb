"""The models that WORKBOOK_MODEL can name, and what each needs."""

from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from workbook.base.gemini import DEFAULT_MODEL
from workbook.base.secrets.masking import mask
from workbook.errors import WorkbookError

VALUES = (
    "replay, you, local, local:FILE.gguf, gemini, gemini:NAME, openai:NAME, anthropic:NAME "
    "or ollama:NAME"
)
UNNAMED = ("replay", "you", "local", "gemini")
NAMED = ("local", "gemini", "openai", "anthropic", "ollama")
VERTEX = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")
YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class Key(NamedTuple):
    variables: tuple[str, ...]
    page: str


KEYS = {
    "gemini": Key(("GOOGLE_API_KEY", "GEMINI_API_KEY"), "https://aistudio.google.com/apikey"),
    "openai": Key(("OPENAI_API_KEY",), "https://platform.openai.com/api-keys"),
    "anthropic": Key(("ANTHROPIC_API_KEY",), "https://console.anthropic.com/settings/keys"),
}


class KeyNeeded(WorkbookError):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Choice(NamedTuple):
    kind: str
    name: str
    settings: dict[str, str]

    @property
    def value(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind

    @property
    def key(self) -> str:
        return _key(self.kind, self.settings)

    @property
    def gemini_name(self) -> str:
        """What Gemini's clients are told to ask for."""
        return (self.kind == "gemini" and self.name.removeprefix("models/")) or DEFAULT_MODEL

    @property
    def replays(self) -> bool:
        stated = self.settings.get("WORKBOOK_REPLAY", "").lower()
        usual = self.kind in ("you", "local")
        return self.kind == "replay" or (stated in YES if stated else usual)

    @property
    def summary(self) -> str:
        if self.kind == "replay":
            said = "replay. Recordings of a real model answer; servers and tools run for real."
            return said + " Your Vertex AI settings are not used." * _on_vertex(self.settings)
        who = {
            "you": "you.",
            "gemini": f"{self.gemini_name}, on Google's API with your key.",
            "local": f"{Path(self.name).name or 'SmolLM3-3B'} on this computer.",
        }.get(self.kind, f"{self.name}, through {self.kind}.")
        return f"{who} Recorded prompts still replay." if self.replays else who

    def __repr__(self) -> str:
        return self.summary  # the settings hold keys


def choice_in(settings: dict[str, str]) -> Choice:
    value = settings.get("WORKBOOK_MODEL") or _unstated(settings)
    kind, _, name = (piece.strip() for piece in value.partition(":"))
    kind = kind.lower()
    if kind.startswith("vertex") or (kind == "gemini" and _on_vertex(settings)):
        raise WorkbookError(
            f"The workbook does not use Vertex AI. Unset {' and '.join(VERTEX)}, and run "
            "`workbook model gemini` with a key from Google AI Studio."
        )
    if kind not in (NAMED if name else UNNAMED):
        raise WorkbookError(
            f"WORKBOOK_MODEL is {mask(value)!r}, which names no model. Choose {VALUES}."
        )
    if settings.get("WORKBOOK_REPLAY", "1").lower() not in YES + NO:
        raise WorkbookError("WORKBOOK_REPLAY must be 1 or 0.")
    if kind in KEYS:
        variable, key = KEYS[kind].variables[0], _key(kind, settings)
        ways = f"Run `workbook model {value}` in a terminal, or put {variable}=... in .env."
        if not key and not (kind == "openai" and "OPENAI_BASE_URL" in settings):
            raise KeyNeeded(kind, f"{value} needs a key, from {KEYS[kind].page}. {ways}")
        if not all("!" <= letter <= "~" for letter in key):
            raise KeyNeeded(
                kind, f"{variable} holds a space, a curly quote or a letter that no key has. {ways}"
            )
    return Choice(kind, name, settings)


def _unstated(settings: dict[str, str]) -> str:
    """A name that is nearly right must not end in replay with no word of why."""
    wanted = ["WORKBOOK_MODEL", *([] if _key("gemini", settings) else KEYS["gemini"].variables)]
    for name in settings:
        if meant := get_close_matches(name.upper(), wanted, n=1, cutoff=0.9):
            raise WorkbookError(
                f"There is a setting {name}, but no {meant[0]}. Correct the name in .env, "
                "or choose a model with `workbook model NAME`."
            )
    return "gemini" if _key("gemini", settings) else "replay"


def _key(kind: str, settings: dict[str, str]) -> str:
    names = KEYS[kind].variables if kind in KEYS else ()
    return next((settings[name].strip() for name in names if name in settings), "")


def _on_vertex(settings: dict[str, str]) -> bool:
    return any(settings.get(name, "").lower() in YES for name in VERTEX)
