"""One turn: show the conversation, then read a call of a tool, or an answer."""

import ast
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from jsonschema import Draft202012Validator

from workbook.gateway.conversation import Conversation, Part, as_json, callable_tools
from workbook.gateway.schemas import Schema, call_form, portable, portable_parameters, signature

SHOWN_CHARACTERS = 3000


class Dialog:
    def __init__(self, show: Callable[[str], object], ask: Callable[[str], str]) -> None:
        self._show, self._ask = show, ask

    def play(self, conversation: Conversation, follows: Conversation | None = None) -> Part:
        """`follows` is the turn that the same person has just played."""
        self._show("\n".join(_view(conversation, follows)))
        options = conversation["options"]
        offered = callable_tools(conversation) if options.get("tool_choice") != "none" else []
        tools = {tool["name"]: portable_parameters(tool["parameters"]) for tool in offered}
        must_call = bool(tools) and options.get("tool_choice") == "required"
        form = options.get("schema")
        while tools or not form:
            question = "Your answer: "
            if tools:
                other = "press Enter to answer" if form else "your answer"
                question = "A tool's name: " if must_call else f"A tool's name, or {other}: "
            line = self._ask(question).strip()
            word, rest = re.split(r"(?=[\s({]|$)", line, maxsplit=1)
            if name := self._tool_meant(word, rest.strip(), list(tools)):
                given = _arguments_in(rest.strip(), tools[name])
                return {"call": name, "args": self._fill(tools[name], given)}
            if must_call:
                self._show(f"This turn must call a tool: {', '.join(tools)}.")
            elif form:
                break
            elif line:
                return {"text": line}
        return {"text": as_json(self._answer_in(portable(form)))}

    def _tool_meant(self, word: str, rest: str, names: list[str]) -> str | None:
        looks_like_a_call = rest[:1] in ("", "(", "{")
        if word in names and looks_like_a_call:
            return word
        near = get_close_matches(word.lower(), names, 1, 0.75) if looks_like_a_call else []
        for name in [word] if word in names else near:
            if not self._ask(f"Call the tool {name}? [Y/n] ").strip().lower().startswith("n"):
                return name
        return None

    def _answer_in(self, form: Schema) -> Any:
        self._show("The answer must be JSON of a given form.")
        return self._fill(form, {}) if form.get("properties") else self._value("answer", form)

    def _fill(self, schema: Schema, given: dict[str, Any] | None) -> dict[str, Any]:
        """After a call that was typed whole, only what is wrong or missing is asked for."""
        values = {}
        for name, wanted in schema.get("properties", {}).items():
            required = name in schema.get("required", [])
            if given and name in given and Draft202012Validator(wanted).is_valid(given[name]):
                values[name] = given[name]
            elif required or not given or name in given:
                with suppress(_LeftOut):
                    values[name] = self._value(name, wanted, required)
        return values

    def _value(self, name: str, schema: Schema, required: bool = True) -> Any:
        validator = Draft202012Validator(schema)
        hint = signature(schema) + ("" if required else "; Enter leaves it out")
        while True:
            typed = self._ask(f"  {name} ({hint}): ").strip()
            if not typed and not required:
                raise _LeftOut
            for value in _readings(typed):
                if validator.is_valid(value):
                    return value
            self._show(f"  That is not {signature(schema)}.")


class _LeftOut(Exception):
    pass


def _readings(typed: str) -> Iterator[Any]:
    """As JSON, as Python, as the text itself, and as a list with commas."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            yield json.loads(json.dumps(read(typed), allow_nan=False))
    yield typed
    yield [piece.strip() for piece in typed.split(",") if piece.strip()]


def _arguments_in(rest: str, schema: Schema) -> dict[str, Any] | None:
    """From `(2, b=3)` or `{"a": 2, "b": 3}`."""
    with suppress(ValueError, SyntaxError, TypeError, AttributeError, RecursionError):
        if rest.startswith("{"):
            return dict(json.loads(rest))
        call: Any = ast.parse(f"tool{rest}", mode="eval").body
        named = [*zip(schema["properties"], call.args, strict=False)]
        named += [(each.arg, each.value) for each in call.keywords]
        return dict(json.loads(json.dumps({name: ast.literal_eval(node) for name, node in named})))
    return None


def _view(conversation: Conversation, follows: Conversation | None) -> Iterator[str]:
    turns = conversation["turns"]
    shown = len(follows["turns"]) if follows else 0
    if follows and "result" in turns[-1]["parts"][0] and _continues(conversation, follows):
        yield "\n── You are the model. You are sent all of the above again, and then ──"
        turns = turns[shown:]
    else:
        yield "\n── You are the model ──"
        yield f"Instruction:\n{_block(conversation['system'] or '(none)', hanging='')}"
        yield "Tools:" if conversation["tools"] else "Tools: none"
        for tool in conversation["tools"]:
            form = call_form(tool["name"], portable_parameters(tool["parameters"]))
            first, *notes = form.split("\n  ")
            yield _block("\n".join([first, tool["description"], *notes]))
        yield "Conversation:"
    for turn in turns:
        for part in turn["parts"]:
            if "call" in part:
                yield _block(f"you call {part['call']} {as_json(part['args'])}")
            elif "result" in part:
                yield _block(f"{part['result']} returns {as_json(part['value'])}")
            else:
                yield _block(f"{'you' if turn['role'] == 'model' else 'user'}: {part['text']}")


def _continues(now: Conversation, earlier: Conversation) -> bool:
    same = all(now[key] == earlier[key] for key in ("system", "tools"))
    return same and now["turns"][:-2] == earlier["turns"]


def _block(text: str, hanging: str = "  ") -> str:
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[:SHOWN_CHARACTERS]} [and {len(text) - SHOWN_CHARACTERS:,} more characters]"
    return textwrap.indent(text.replace("\n", f"\n{hanging}"), "  ")
