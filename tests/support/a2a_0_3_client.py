# /// script
# dependencies = ["a2a-sdk==0.3.26"]
# ///
"""Ask the clock at the given URL for the time, with the A2A SDK of 2025."""

import asyncio
import json
import sys
from importlib.metadata import version

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object


async def main():
    async with httpx.AsyncClient(timeout=120, trust_env=False) as http:
        card = await A2ACardResolver(http, sys.argv[1]).get_agent_card()
        client = ClientFactory(ClientConfig(httpx_client=http)).create(card)
        states, task = [], None
        for text in ("Tokyo?", "24"):
            message = create_text_message_object(content=text)
            message.task_id = task and task.id
            task, last_update = [pair async for pair in client.send_message(message)][-1]
            states.append(last_update.status.state.value)
    answer = task.artifacts[0].parts[0].root.text
    print(json.dumps({"version": version("a2a-sdk")[:3], "states": states, "answer": answer}))


asyncio.run(main())
