"""An A2A agent that greets people. It has no clock, so it asks the time agent in AGENT_REGISTRY."""

from typing import Any

from a2a.types import AgentSkill
from google.adk.agents import LlmAgent
from google.adk.tools.tool_context import ToolContext

from adk_executor import call_a_tool_first, gemini
from agent_serving import agent_card, serve
from delegating import DelegatingExecutor, delegate, team_from_environment


async def ask_time_agent(tool_context: ToolContext, place: str = "UTC") -> dict[str, Any]:
    """Find out what time it is in a place."""
    question = f"What time is it in {place}?"
    return await delegate("time_agent", question, "ask_time_agent", tool_context)


agent = LlmAgent(
    name="greeting_agent",
    description="Writes a greeting for a person.",
    model=gemini(),
    instruction="Call ask_time_agent. Then greet the person by name, in one short sentence. "
    "From 00:00 to 11:59 say Good morning. From 12:00 to 17:59 say Good afternoon. "
    "Later, say Good evening.",
    tools=[ask_time_agent],
    before_model_callback=call_a_tool_first,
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
