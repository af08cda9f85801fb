"""Plan first, then decode one step at a time, each held to the offered tools and their schemas."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Protocol

from workbook.gateway.conversation import Conversation, Part, as_json, callable_tools
from workbook.gateway.local.prompt import (
    IS_ITS_JOB,
    NEAREST_TOOL,
    REPLY,
    RETRY,
    failed,
    result_text,
    system_text,
)
from workbook.gateway.local.steps import Step, steps_for
from workbook.gateway.schemas import portable

MOST_STEPS = 8
KEPT_THOUGHTS = 1000
ANSWER = "Answer:"
# No brackets or quotes: arguments that are guessed in a plan get copied into the call.
WHAT = r'" " ([^\n>{("`:] | ":" [/0-9]){3,120} " -> "'
SEEN = r'root ::= " " ([^\n.] | "." [^ \n]){3,100} ".\n"'  # with more, it invents the rest
Messages = list[dict[str, str]]


class Engine(Protocol):
    def write(self, messages: Messages, start: str, **limits: Any) -> Iterator[str]:
        """Go on from `start`, in the assistant's turn that follows `messages`."""


class Planner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # Clients never see the plans. They are put back here, which also keeps the prompt cached.
        self._thoughts: dict[int, str] = {}

    def __call__(self, conversation: Conversation) -> Iterator[Part]:
        options = conversation["options"]
        messages = self._messages(conversation)
        start = ""
        if conversation["tools"]:
            thought, call = self._decide(conversation, messages)
            self._thoughts[_key(messages)] = thought
            if len(self._thoughts) > KEPT_THOUGHTS:
                del self._thoughts[next(iter(self._thoughts))]
            if call:
                yield call
                return
            start = f"{thought}\n{ANSWER}"
        limits = {name: options[name] for name in ("max_tokens", "stop") if name in options}
        if "schema" in options:
            limits["json_schema"] = portable(options["schema"])
        begun = False
        for text in self._engine.write(messages, start, **limits):
            text = text if begun else text.lstrip()
            begun |= bool(text)
            yield {"text": text}

    def _decide(self, conversation: Conversation, messages: Messages) -> tuple[str, Part | None]:
        """The thought that ends in this turn's step, and the call, unless that step is to reply."""
        choice = conversation["options"].get("tool_choice")
        offered = callable_tools(conversation) if choice != "none" else []
        tools = steps_for(offered, conversation["system"])
        job = _this_job(conversation)
        plan = _plan_in(messages[-len(job) :]) if job else ""
        seen, on_plan = "", bool(plan)
        if job and failed(job[-1].get("value")):
            seen, on_plan = f"{RETRY}\n", False
        elif re.search(r"\bif\b", plan, re.I) and "Plan:\n" in messages[-2]["content"]:
            seen = self._write(messages, "Seen:", grammar=SEEN)
        while True:
            names, may_reply = list(tools), choice != "required" or not tools
            if on_plan or not tools:
                steps = _one_of(names + [REPLY] * may_reply)
                thought = self._write(messages, f"{seen}Next:", grammar=f"root ::= {WHAT} {steps}")
            else:
                thought = self._write(messages, f"{seen}Plan:\n", grammar=_plan(names, may_reply))
                at_once = "\n" not in thought.removeprefix("Plan:\n")
                if at_once and (meant := self._overlooked(conversation, messages, tools)):
                    thought = f"Plan:\n- use {meant} -> {meant}\n- tell the user -> {REPLY}"
                first, *rest = thought.removeprefix(f"{seen}Plan:\n-").split("\n")
                thought += f"\nNext:{first}" if rest else ""
            name = thought.rpartition(" -> ")[2]
            if name not in tools or thought.endswith(f" -> {REPLY}"):
                return thought, None
            step = tools.pop(name)
            schema = step.schema_after(_request(conversation))
            written = self._engine.write(messages, f"{thought} ", json_schema=schema)
            call = step.call(json.loads("".join(written)))
            doubt = _doubt(call, job, conversation)
            if not doubt or not (tools or may_reply):
                return thought, call
            seen, on_plan = f"{doubt}\n", False

    def _overlooked(
        self, conversation: Conversation, messages: Messages, steps: dict[str, Step]
    ) -> str | None:
        """A small model plans no tool for a job that it could do itself, such as a greeting."""
        request = _request(conversation)
        asked = [*messages[:-1], {"role": "user", "content": NEAREST_TOOL.format(request)}]
        name = self._write(asked, "", grammar=f"root ::= {_one_of([*steps, 'none'])}")
        if name not in steps:
            return None
        question = IS_ITS_JOB.format(request=request, job=steps[name].description)
        asked = [{"role": "user", "content": question}]
        return name if self._write(asked, "", grammar='root ::= "Yes" | "No"') == "Yes" else None

    def _write(self, messages: Messages, start: str, grammar: str) -> str:
        return start + "".join(self._engine.write(messages, start, grammar=grammar))

    def _messages(self, conversation: Conversation) -> Messages:
        system = conversation["system"]
        steps = list(steps_for(conversation["tools"], system).values())
        system = system_text(system, steps) if steps else system
        messages = [{"role": "system", "content": system}] if system else []
        for turn in conversation["turns"]:
            parts = turn["parts"]
            if turn["role"] == "user":
                said = [p["text"] if "text" in p else result_text(p.get("value")) for p in parts]
                messages.append({"role": "user", "content": "\n".join(said)})
                continue
            thought = self._thoughts.get(_key(messages))  # a replayed turn has none
            said = [_as_written(part, thought, steps) for part in parts if "call" in part]
            text = "".join(part.get("text", "") for part in parts)
            answer = f"{thought}\n{ANSWER} {text}" if thought else text
            messages.append({"role": "assistant", "content": "\n".join(said) or answer})
        return messages


def _as_written(call: Part, thought: str | None, steps: list[Step]) -> str:
    name, fixed = next(((s.name, s.fixed) for s in steps if s.makes(call)), (call["call"], {}))
    arguments = {key: value for key, value in call["args"].items() if key not in fixed}
    return f"{thought or f'Next: use {name} -> {name}'} {as_json(arguments)}"


def _key(messages: Messages) -> int:
    return hash(as_json(messages))


def _request(conversation: Conversation) -> str:
    parts = (p for turn in conversation["turns"] if turn["role"] == "user" for p in turn["parts"])
    texts = [str(part["text"]) for part in parts if "text" in part]
    return texts[-1] if texts else ""


def _this_job(conversation: Conversation) -> list[Part]:
    """The calls and results since the user last spoke."""
    backwards = takewhile(
        lambda turn: turn["role"] == "model" or any("result" in part for part in turn["parts"]),
        reversed(conversation["turns"]),
    )
    turns = reversed(list(backwards))
    return [part for turn in turns for part in turn["parts"] if "text" not in part]


def _plan_in(messages: Messages) -> str:
    """The latest, if there is one. A job whose first turns were replayed has none."""
    said = (each["content"] for each in reversed(messages) if each["role"] == "assistant")
    return next((text for text in said if "Plan:\n" in text), "")


def _doubt(call: Part, job: list[Part], conversation: Conversation) -> str | None:
    """Why a call should not be made: it would go round in a circle, or it rests on a guess."""
    if call in [{key: part.get(key) for key in call} for part in job[-2:]]:
        return f"I have tried {call['call']} already, so I need another tool."
    known = as_json(conversation).lower()
    for name, value in call["args"].items():
        if name == "url" and "://" not in str(value):
            return f"{call['call']} takes only a web address, so I need another tool."
        is_id = re.search(r"(^|_)id$|[a-z]Id$", name) or re.fullmatch(r"\S+@\S+", str(value))
        if is_id and not re.search(rf"(?<!\w){re.escape(str(value).lower())}(?!\w)", known):
            return f"I do not know the {name} yet, so I must look it up with a tool."
    return None


def _one_of(names: list[str]) -> str:
    return f"({' | '.join(map(as_json, names))})"


def _plan(names: list[str], may_reply: bool) -> str:
    """Only telling the user may end a plan of calls, or the last job would be left to the reply."""
    steps = (
        f'("-" what {_one_of(names)} "\\n"){{1,{MOST_STEPS}}} "- " [Tt] "ell the user -> {REPLY}"'
    )
    at_once = f' | "-" what "{REPLY}"' if may_reply else ""
    return f"root ::= {steps}{at_once}\nwhat ::= {WHAT}"
