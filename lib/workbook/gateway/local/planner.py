"""Plan first, then decode one step at a time, each held to the offered tools and their schemas."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile

from workbook.gateway.conversation import Conversation, Part, as_json, callable_tools
from workbook.gateway.local.asides import checked_value, overlooked_step
from workbook.gateway.local.doubts import doubt, without_inventions
from workbook.gateway.local.engine import Engine, Messages, one_of
from workbook.gateway.local.prompt import RETRY, failed, reminder, result_text, system_text
from workbook.gateway.local.steps import REPLY, Step, steps_for
from workbook.gateway.schemas import portable

MOST_STEPS = 8
KEPT_THOUGHTS = 1000
PLAN, ANSWER = "Plan:\n", "Answer:"
# No brackets or quotes: arguments that are guessed in a plan get copied into the call.
WHAT = r'" " ([^\n>{("`:] | ":" [/0-9]){3,120} " -> "'
# One sentence. Given more room, it invents the rest of the job.
SEEN = {"grammar": r'root ::= " " [^\n]{3,150} "\n"', "stop": [". "]}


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
            if not call:
                thought += reminder(conversation["system"], _this_job(conversation))
            self._thoughts[_key(messages)] = thought
            if len(self._thoughts) > KEPT_THOUGHTS:
                del self._thoughts[next(iter(self._thoughts))]
            if call:
                yield call
                return
            start = f"{thought}\n{ANSWER}"
        limits = {name: options[name] for name in ("max_tokens", "stop") if name in options}
        if start:  # or it may go on to act out the rest of a job
            limits["stop"] = [*limits.get("stop", []), "\nNext:", "\nResult:", "\nPlan:"]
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
        steps, job = steps_for(offered, conversation["system"]), _this_job(conversation)
        plan = _plan_in(messages[-len(job) :]) if job else ""
        opening = "Next:" if plan else PLAN
        if job and failed(job[-1].get("value")):
            opening = f"{RETRY}\n{PLAN}"
        elif re.search(r"\bif\b", plan, re.IGNORECASE) and PLAN in messages[-2]["content"]:
            seen = "".join(self._engine.write(messages, "Seen:", **SEEN)).strip("\n .")
            opening = f"Seen: {seen}.\n{opening}"
        while steps:
            names, may_reply = list(steps), choice != "required"
            if opening.endswith(PLAN):
                grammar = _plan(names, may_reply, is_first=opening == PLAN)
                lines = self._write(messages, opening, grammar)[len(opening) :]
                if not job and not re.search("\n|small talk", lines):
                    asked = _request(conversation), conversation["system"]
                    if name := overlooked_step(self._engine, messages[:-1], *asked, steps):
                        lines = f"- use {name} -> {name}\n- tell the user -> {REPLY}"
                first, *rest = lines.split("\n")
                thought = opening + lines + (f"\nNext:{first[1:]}" if rest else "")
            else:
                allowed = one_of(names + [REPLY] * may_reply)
                thought = self._write(messages, opening, f"root ::= {WHAT} {allowed}")
            if (name := thought.rpartition(" -> ")[2]) not in steps:
                return thought, None
            call = self._call(conversation, messages, thought, steps.pop(name))
            why_not = doubt(call, job, conversation)
            if not why_not or not (steps or may_reply):
                return thought, call
            opening = f"{why_not}\n{PLAN}"
        return f"Next: tell the user -> {REPLY}", None

    def _call(
        self, conversation: Conversation, messages: Messages, thought: str, step: Step
    ) -> Part:
        request = _request(conversation)
        schema = step.schema_after(request)
        written = "".join(self._engine.write(messages, f"{thought} ", json_schema=schema))
        arguments = without_inventions(json.loads(written), schema, conversation)
        if "\nNext:" in thought or _this_job(conversation):
            what = re.split(r"(?:^|\n)(?:-|Next:) ", thought)[-1].rpartition(" -> ")[0]
            request += f"\nThis part of it: {what}"
        for name, value in arguments.items():
            arguments[name] = checked_value(self._engine, conversation, step, request, name, value)
        return step.call(arguments)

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
    return next((text for text in said if PLAN in text), "")


def _plan(names: list[str], may_reply: bool, is_first: bool) -> str:
    """Once a job needs tools, only telling the user may end it, or work is left to the reply."""
    calls = f'("-" what {one_of(names)} "\\n"){{{int(not may_reply)},{MOST_STEPS}}}'
    at_once = f' | "-" what "{REPLY}"' if may_reply and is_first else ""
    return f'root ::= {calls} "- " [Tt] "ell the user -> {REPLY}"{at_once}\nwhat ::= {WHAT}'
