"""A LangGraph graph that tells the time. The model picks the zone; only the clock gives a time."""

import asyncio
import re
from typing import TypedDict
from zoneinfo import ZoneInfo, available_timezones

from langchain_google_genai import ChatGoogleGenerativeAI
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Field, ValidationError

from agent_settings import Settings, now

INSTRUCTION = "Call read_clock for a question about the time. For anything else, say no."
FORMATS = {"12": "%I:%M %p", "24": "%H:%M"}
LONGEST_WAIT = 300
ZONES = available_timezones()


class ReadClock(BaseModel, title="read_clock"):
    """Read the clock in a time zone."""

    zone: str = Field("UTC", description="IANA name, such as Europe/Rome")
    wait_seconds: int = Field(0, description="0 unless the user asks you to wait")


class State(TypedDict, total=False):
    question: str
    zone: str
    wait_seconds: int
    hours: str
    answer: str
    iso_time: str
    refusal: str


class ModelSettings(Settings):
    GEMINI_MODEL: str = Field(description="set to the name of a Gemini model")


model = ChatGoogleGenerativeAI(model=ModelSettings.read().GEMINI_MODEL).bind_tools([ReadClock])


async def understand(state: State) -> State:
    get_stream_writer()("Reading the question.")
    reply = await model.ainvoke([("system", INSTRUCTION), ("user", state["question"])])
    try:
        call = ReadClock(**reply.tool_calls[0]["args"])
    except IndexError, ValidationError:  # its own words are never passed on: they may be a guess
        return {"refusal": "I only tell the time. Ask me what time it is somewhere."}
    if call.zone not in ZONES:
        return {"refusal": "I do not know that time zone. Name a large city near it."}
    if not 0 <= call.wait_seconds <= LONGEST_WAIT:
        return {"refusal": f"I can wait for at most {LONGEST_WAIT} seconds."}
    return {"zone": call.zone, "wait_seconds": call.wait_seconds}


def choose_format(state: State) -> State:
    named = re.findall(r"\b(12|24)[- ]?h", state["question"].lower())
    while len(set(named)) != 1:
        named = re.findall(r"(?<!\d)(12|24)(?!\d)", interrupt("12-hour or 24-hour time?"))
    return {"hours": named[0]}


async def read_clock(state: State) -> State:
    report = get_stream_writer()
    for left in range(state["wait_seconds"], 0, -1):
        report(f"{left} s to go.")
        await asyncio.sleep(1)
    report("Reading the clock.")
    time = now().astimezone(ZoneInfo(state["zone"]))
    answer = f"It is {time:{FORMATS[state['hours']]}} in {state['zone']}."
    return {"answer": answer, "iso_time": time.isoformat(timespec="seconds")}


def after_understanding(state: State) -> str:
    return END if "refusal" in state else "choose_format"


builder = StateGraph(State).add_node(understand).add_sequence([choose_format, read_clock])
builder.add_edge(START, "understand")
builder.add_conditional_edges("understand", after_understanding, ["choose_format", END])
