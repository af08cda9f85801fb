# /// script
# requires-python = ">=3.15"
# dependencies = [
#     "langchain-mcp-adapters==0.3.2",
#     "mcp==1.30.0",
#     "langchain==1.7.2",
#     "langchain-core==1.9.9",
#     "langchain-google-genai==4.6.2",
#     "langgraph==1.3.7",
# ]
# ///
"""An agent on langchain-mcp-adapters. Its input is JSON: connections, instruction and prompt."""

import asyncio
import json
import os
import sys
from importlib.metadata import version

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def main() -> None:
    job = json.load(sys.stdin)
    tools = await MultiServerMCPClient(job["connections"]).get_tools()
    model = f"google_genai:{os.environ['GEMINI_MODEL']}"
    agent = create_agent(model, tools, system_prompt=job["instruction"])
    state = await agent.ainvoke({"messages": [{"role": "user", "content": job["prompt"]}]})
    print(f"With mcp {version('mcp')}: {state['messages'][-1].text}")


if __name__ == "__main__":
    asyncio.run(main())
