"""An A2A agent that tells the time. The model finds the time zone, and a clock does the rest."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from a2a.types import AgentSkill
from google.adk.agents import LlmAgent

from adk_executor import AdkExecutor, call_a_tool_first, drop_guesses, gemini
from agent_serving import agent_card, serve
from agent_settings import now


def current_time(timezone: str = "UTC") -> str:
    """Read the clock in an IANA time zone, such as UTC or Europe/Paris."""
    try:
        return f"It is {now().astimezone(ZoneInfo(timezone)):%H:%M on %A} in {timezone}."
    except ZoneInfoNotFoundError, ValueError, OSError:
        return f"There is no time zone {timezone!r}. Give an IANA name, such as Europe/Paris."


agent = LlmAgent(
    name="time_agent",
    description="Tells the current time, anywhere in the world.",
    model=gemini(),
    instruction="Call current_time, with UTC if no place is named. Answer in one short sentence.",
    tools=[current_time],
    before_model_callback=call_a_tool_first,
    after_model_callback=drop_guesses,
)
skill = AgentSkill(
    id="tell_time",
    name="Tell the time",
    description="Gives the time in a city or a time zone.",
    tags=["time", "clock"],
    examples=["What time is it in Tokyo?"],
)
card = agent_card(agent.name, agent.description, [skill])
executor = AdkExecutor(agent)

if __name__ == "__main__":
    serve(card, executor)
