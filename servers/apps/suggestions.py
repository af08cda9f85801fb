"""Prompts to offer: those that a recording answers, or the examples on an agent's card."""

import os
from functools import cache

from transcript import Transcript
from workbook.base import course
from workbook.gateway.choice import RECORDED_TIME
from workbook.gateway.recordings import Recordings
from workbook.hosts.tool_chat import INSTRUCTION

MOST = 6


def replaying() -> bool:
    return os.environ.get("FIXED_TIME") == RECORDED_TIME


def suggestions(transcript: Transcript, tools: list[str]) -> list[str]:
    so_far = [turn.prompt for turn in transcript.turns if turn.remembered]
    if transcript.agent:
        offered = [example for example in transcript.agent.examples if example not in so_far]
    else:
        scripts = _recorded_prompts(tuple(tools)) if replaying() else []
        offered = [prompts[-1] for prompts in scripts if prompts[:-1] == so_far]
    return list(dict.fromkeys(offered))[:MOST]


@cache
def _recorded_prompts(tools: tuple[str, ...]) -> list[list[str]]:
    """The prompts, in order, of each conversation that was recorded with these tools."""
    recorded = (
        each.conversation for each in Recordings(course.materials() / "data" / "recordings")
    )
    return sorted(
        [
            part["text"]
            for turn in conversation["turns"]
            for part in turn["parts"]
            if turn["role"] == "user" and "text" in part
        ]
        for conversation in recorded
        if conversation["system"] == INSTRUCTION
        and tuple(tool["name"] for tool in conversation["tools"]) == tools
    )
