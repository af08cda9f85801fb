"""Try ten unrecorded requests on the capstone's host, and count those that took the right route.

WORKBOOK_MODEL=local python scripts/capstone_routing.py
"""

import asyncio
import os
import sys

from workbook import WorkbookError, capstone, launch, setup
from workbook.gateway.choice import read_choice
from workbook.gateway.scripted import ScriptedModel
from workbook.hosts.agent_chat import AgentChat
from workbook.hosts.events import Status, Text
from workbook.traffic import view

# The expected routes are model-labelled. An empty one means that the host should answer alone.
EXPECTED = {
    "How many legs does a spider have?": [],
    "Which planet is closest to the Sun?": [],
    "What is 1234 plus 4321?": ["add"],
    "Take 58 away from 300.": ["subtract"],
    "List the files in the workspace.": ["run_command"],
    "Tell me the current time in Nairobi.": ["time_agent"],
    "Is it already past noon in Sydney?": ["time_agent"],
    "Say hello to Grace, who lives in New York.": ["greeting_agent"],
    "Write a greeting for Alan.": ["greeting_agent"],
    "I need a social media post on composting.": ["post_agent"],
}


async def attempt(url: str, request: str) -> tuple[list[str], str]:
    """The tools and agents that the host really called, and what it said."""
    view.mark()
    said = ""
    try:
        async for event in AgentChat(url).send(request):
            if isinstance(event, Text) or (isinstance(event, Status) and event.state != "working"):
                said += event.text
    except WorkbookError as error:
        said = str(error)
    route = [
        sent.body["params"].get("name", sent.receiver)
        for sent in view.wire(["SendStreamingMessage", "tools/call"])
        if sent.method and sent.sender == "host_agent"
    ]
    return route, said


async def main() -> None:
    if read_choice().kind == "replay":
        sys.exit("These requests are not recorded. Set WORKBOOK_MODEL to a live model.")
    os.environ["WORKBOOK_STANDBY"] = "off"
    lesson = setup("capstone_routing")
    system = await capstone.start(lesson.scratch("settings"), lesson.scratch())
    double = ScriptedModel("Done.")  # only the host's choices are being measured
    env = double.variables() | {"AGENT_REGISTRY": str(system.registry)}
    await asyncio.gather(*(launch(f"servers/a2a_agents/{n}.py", env=env) for n in capstone.AGENTS))
    right = 0
    for request, expected in EXPECTED.items():
        route, said = await attempt(system.url, request)
        right += route == expected
        print(
            f"{'right' if route == expected else 'WRONG'}  {request}  {route}  {said!r}", flush=True
        )
    print(f"{right} of {len(EXPECTED)} routed rightly.")
    await system.stop()


if __name__ == "__main__":
    asyncio.run(main())
