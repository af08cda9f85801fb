"""Say in a few lines why no recording fits a conversation."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from os.path import commonprefix

from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.recordings import Aliases, Recordings

MISS = "No recording answers this"
GO_LIVE = (
    "Undo the change to get the recorded answer back. To ask anything you like, set WORKBOOK_MODEL "
    "to local, gemini or ollama:NAME in .env, and set up again (see docs/models.md)."
)
LISTED_PROMPTS = 5
FIRST_TURN = 3  # among a conversation's steps, after the instruction, the tools and the options
Steps = list[tuple[str, str]]


def explain(conversation: Conversation, recordings: Recordings, lesson: str) -> str:
    mine = _steps(Aliases(conversation).hide(conversation))
    recorded = [
        (_steps(each.conversation, each.reply), each.lesson == lesson) for each in recordings
    ]
    if not recorded:
        return f"{MISS}: data/recordings is empty.\n{GO_LIVE}"

    def closeness(entry: tuple[Steps, bool]) -> tuple[int, int, bool]:
        steps, same_lesson = entry
        shared = sum(a == b for a, b in zip(mine, steps, strict=False))
        return shared, -abs(len(steps) - 1 - len(mine)), same_lesson

    nearest, _ = max(recorded, key=closeness)
    pairs = zip_longest(mine, nearest, fillvalue=("the length of the conversation", "(nothing)"))
    at, (yours, theirs) = next(
        ((i, pair) for i, pair in enumerate(pairs) if pair[0] != pair[1]), (0, (mine[0], mine[0]))
    )
    lines = [f"{MISS}: {yours[0]} differs from what was recorded."]
    if yours[0] == "the prompt":
        lines.append(f"  yours:    {_excerpt(yours[1])}")
        at = at if theirs[0] == "the prompt" else FIRST_TURN
    else:
        start = max(0, len(commonprefix([yours[1], theirs[1]])) - 40)
        lines.append(f"  yours:    {_excerpt(yours[1], start)}")
        lines.append(f"  recorded: {_excerpt(theirs[1], start)}")
        at = FIRST_TURN
    prompts = dict.fromkeys(
        steps[at][1]
        for steps, _ in sorted(recorded, key=lambda entry: not entry[1])
        if steps[:at] == nearest[:at] and steps[at:] and steps[at][0] == "the prompt"
    )
    lines.append("Recorded prompts:")
    lines += [f"  {_excerpt(prompt, length=200)}" for prompt in list(prompts)[:LISTED_PROMPTS]]
    return "\n".join([*lines, GO_LIVE])


def _steps(conversation: Conversation, reply: Sequence[Part] = ()) -> Steps:
    steps = [
        ("the instruction", conversation["system"]),
        ("the list of tools", _json(conversation["tools"])),
        ("an option of the request", _json(conversation["options"])),
    ]
    for turn in conversation["turns"] + [{"role": "model", "parts": reply}]:
        for part in turn["parts"]:
            if "result" in part:
                steps.append((f"the result of {part['result']}", _json(part["value"])))
            elif turn["role"] == "user" and "text" in part:
                steps.append(("the prompt", part["text"]))
            else:
                steps.append(("an earlier turn of the model", _json(part)))
    return steps


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _excerpt(text: str, start: int = 0, length: int = 110) -> str:
    piece = text[start : start + length].replace("\n", "\\n")
    return ("…" if start else "") + piece + ("…" if len(text) > start + length else "")
