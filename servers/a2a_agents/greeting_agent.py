"""An A2A agent that greets people. It has no clock, so it asks the time agent in AGENT_REGISTRY."""

import re
from typing import Any

from a2a.types import AgentSkill
from google.adk.agents import LlmAgent
from google.adk.tools.tool_context import ToolContext

from adk_executor import call_a_tool_first, drop_guesses, gemini
from agent_serving import agent_card, serve
from delegating import DelegatingExecutor, delegate, team_from_environment


def greeting_for(reply: str) -> str:
    """In code, because a small model that is told 09:30 still says Good afternoon."""
    if not (time := re.search(r"(\d\d?):\d\d(?::\d\d)?\s*([ap]\.?m\b)?", reply.lower())):
        return "Hello"
    hour = int(time[1]) % 12 + 12 * time[2].startswith("p") if time[2] else int(time[1])
    return "Good morning" if hour < 12 else "Good afternoon" if hour < 18 else "Good evening"


async def ask_time_agent(tool_context: ToolContext, place: str = "UTC") -> dict[str, Any]:
    """Find out what time it is in a place."""
    question = f"What time is it in {place}?"
    result = await delegate("time_agent", question, "ask_time_agent", tool_context)
    return result | {"greeting": greeting_for(result.get("reply", ""))}


agent = LlmAgent(
    name="greeting_agent",
    description="Writes a greeting for a person.",
    model=gemini(),
    instruction="Call ask_time_agent. Then write one short greeting that starts with Good morning, "
    "Good afternoon or Good evening, whichever suits that time.",
    tools=[ask_time_agent],
    before_model_callback=call_a_tool_first,
    after_model_callback=drop_guesses,
)
skill = AgentSkill(
    id="greet",
    name="Greet",
    description="Writes a greeting that suits the time of day where the person is.",
    tags=["greeting"],
    examples=["Greet Ada in London."],
)
card = agent_card(agent.name, agent.description, [skill])
executor = DelegatingExecutor(agent, team_from_environment(agent.name))

if __name__ == "__main__":
    serve(card, executor)
