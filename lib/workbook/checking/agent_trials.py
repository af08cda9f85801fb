"""Steps for checks that try an A2A executor or client, with the SDK's server in this process."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)
from starlette.applications import Starlette

Work = Callable[[RequestContext, TaskUpdater], Awaitable[None]]
CARD = AgentCard(
    name="trial",
    description="The agent of a check.",
    version="1",
    supported_interfaces=[
        AgentInterface(url="http://127.0.0.1/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="trial", name="trial", description="A trial.", tags=["trial"])],
)


class ScriptedAgent(AgentExecutor):
    """A test double: `work` gets each message, with its task already made."""

    def __init__(self, work: Work) -> None:
        self.work = work

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = context.current_task or new_task_from_user_message(context.message)
        if context.current_task is None:
            await event_queue.enqueue_event(task)
        await self.work(context, TaskUpdater(event_queue, task.id, task.context_id))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The SDK marks the task as canceled."""


@asynccontextmanager
async def client_of(
    executor: AgentExecutor,
    *,
    streaming: bool = False,
    polling: bool = False,
    store: TaskStore | None = None,
) -> AsyncIterator[Client]:
    """The SDK's client, talking JSON-RPC to the executor. A stream arrives whole, at its end."""
    handler = DefaultRequestHandler(executor, store or InMemoryTaskStore(), CARD)
    transport = httpx.ASGITransport(Starlette(routes=create_jsonrpc_routes(handler, "/")))
    try:
        async with httpx.AsyncClient(transport=transport, trust_env=False) as http:
            yield await create_client(CARD, ClientConfig(streaming, polling, http))
    finally:
        await handler.aclose()


def request(text: str, task_id: str | None = None) -> SendMessageRequest:
    return SendMessageRequest(message=new_text_message(text, task_id=task_id, role=Role.ROLE_USER))


async def sent(client: Client, text: str, task_id: str | None = None) -> Task:
    """The task that a client without streaming gets back, or a stream's first event."""
    replies = [reply async for reply in client.send_message(request(text, task_id))]
    return replies[0].task


def state_of(task: Task) -> str:
    return str(TaskState.Name(task.status.state))


def result_of(task: Task) -> str:
    return "".join(get_artifact_text(artifact, "") for artifact in task.artifacts)
