"""Say in a few lines why no recording fits a conversation."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.recordings import Aliases, Recordings

MISS = "No recording answers this"
GO_LIVE = """\
Undo the change to get the recorded answer back, or run one of these and ask again:
  lesson.use("you")     # you play the model; nothing to install
  lesson.use("local")   # a small model on this computer; a 1.9 GB download
  lesson.use("gemini")  # Google's model; it asks for a key, which is free
In a terminal, the same is `workbook model you`. docs/models.md has other models."""
LISTED_PROMPTS = 5
PROMPT, TOOLS = "the prompt", "the list of tools"
Steps = list[tuple[str, Any]]


def explain(conversation: Conversation, recordings: Recordings, lesson: str) -> str:
    mine = _steps(Aliases(conversation).hide(conversation))
    recorded = [
        _steps(each.conversation, each.reply)
        for each in sorted(recordings, key=lambda each: each.lesson != lesson)
    ]
    if not recorded:
        return f"{MISS}: data/recordings is empty.\n{GO_LIVE}"

    def closeness(steps: Steps) -> tuple[int, int]:
        return _shared_start(mine, steps), sum(map(eq, mine, steps, strict=False))

    nearest = max(recorded, key=closeness)
    at = min(closeness(nearest)[0], len(mine) - 1)
    what, now = mine[at]
    lines = [f"{MISS}: {what} differs from what was recorded."]
    if what == PROMPT:
        lines += [f"  asked: {_excerpt(now)}", *_other_prompts(mine, at, recorded)]
    elif what == TOOLS:
        lines += list(_changed_tools(now, nearest[at][1]))[:LISTED_PROMPTS]
    else:
        lines += _both(now, nearest[at][1] if nearest[at:] else None)
    return "\n".join([*lines, GO_LIVE])


def _other_prompts(mine: Steps, at: int, recorded: list[Steps]) -> list[str]:
    """Those that would be answered in this one's place."""
    following = (steps[at] for steps in recorded if steps[at:] and steps[:at] == mine[:at])
    prompts = dict.fromkeys(text for what, text in following if what == PROMPT)
    listed = [f"  {_excerpt(text, length=200)}" for text in prompts if text != mine[at][1]]
    if not listed:
        return ["Nothing was recorded after the earlier turns of this conversation."]
    return ["Recorded prompts:", *listed[:LISTED_PROMPTS]]


def _changed_tools(now: list[dict[str, Any]], then: list[dict[str, Any]]) -> Iterator[str]:
    mine, theirs = ({tool["name"]: tool for tool in tools} for tools in (now, then))
    if new := [name for name in mine if name not in theirs]:
        yield f"  new: {_excerpt(', '.join(new))}"
    if gone := [name for name in theirs if name not in mine]:
        yield f"  gone: {_excerpt(', '.join(gone))}"
    for name in (name for name in mine if name in theirs):
        for key in ("description", "parameters"):
            if mine[name][key] != theirs[name][key]:
                yield "\n".join(
                    [f"  the {key} of {name}:", *_both(mine[name][key], theirs[name][key])]
                )
    if mine == theirs:
        yield "  The tools are the same, in another order."


def _both(now: Any, then: Any) -> list[str]:
    texts = _in_words(now), _in_words(then)
    start = max(0, _shared_start(*texts) - 40)
    return [f"  now:      {_excerpt(texts[0], start)}", f"  recorded: {_excerpt(texts[1], start)}"]


def _shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    return sum(takewhile(bool, map(eq, one, other, strict=False)))


def _steps(conversation: Conversation, reply: Sequence[Part] = ()) -> Steps:
    steps = [
        ("the instruction", conversation["system"]),
        (TOOLS, conversation["tools"]),
        ("an option of the request", conversation["options"]),
    ]
    for turn in conversation["turns"] + [{"role": "model", "parts": reply}]:
        for part in turn["parts"]:
            if "result" in part:
                steps.append((f"the result of {part['result']}", part["value"]))
            elif turn["role"] == "user" and "text" in part:
                steps.append((PROMPT, part["text"]))
            else:
                steps.append(("an earlier turn of the model", part.get("text", part)))
    return steps


def _in_words(value: Any) -> str:
    if isinstance(value, dict) and value:
        return ", ".join(f"{key}: {_in_words(value[key])}" for key in sorted(value))
    if isinstance(value, list) and value:
        return ", ".join(map(_in_words, value))
    return "(nothing)" if value in (None, "", [], {}) else str(value)


def _excerpt(text: str, start: int = 0, length: int = 110) -> str:
    piece = text[start : start + length].replace("\n", "\\n")
    return ("…" if start else "") + piece + ("…" if len(text) > start + length else "")
