"""traced.py, with the fault that lesson 22 asks you to find. Reading on gives it away."""

import asyncio
import os

from a2a.plugins import ExecutionPlugin
from a2a.server.agent_execution import RequestContext

import traced


class Dawdle(ExecutionPlugin):
    """Stands for a slow step that has no span of its own, such as a look-up in a database."""

    name = "dawdle"

    async def before_execution(self, request_context: RequestContext) -> None:
        if os.environ["OTEL_SERVICE_NAME"] == "time_agent":
            await asyncio.sleep(1)


if __name__ == "__main__":
    traced.main(Dawdle())
