"""The SDK's request handler, put together for memory or for a database that replicas share."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx
from a2a.server.agent_execution import AgentExecutor
from a2a.server.cluster import DatabaseTaskEventStream, VersionedDatabaseTaskStore
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import (
    BasePushNotificationSender,
    DatabasePushNotificationConfigStore,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
)
from a2a.types import AgentCard
from a2a.utils.push_url_validator import validate_push_notification_url
from sqlalchemy.ext.asyncio import AsyncEngine

from storage import create_tables, faults_only_logged
from task_executor import Guarded
from task_leases import Leased, OneMessageAtATime

PUSH_SECONDS = 5
POLL_SECONDS = 0.2


async def may_push_to(url: str) -> bool:
    """A webhook must be public, or at an origin that the operator lists in PUSH_ORIGINS."""
    listed = os.environ.get("PUSH_ORIGINS", "").replace(",", " ").split()
    if any(f"{url}/".startswith(origin.rstrip("/") + "/") for origin in listed):
        return True
    return await validate_push_notification_url(url)


class SharedTasks(VersionedDatabaseTaskStore):
    get = faults_only_logged()(VersionedDatabaseTaskStore.get)
    save = faults_only_logged()(VersionedDatabaseTaskStore.save)
    list = faults_only_logged()(VersionedDatabaseTaskStore.list)


class Handling:
    """`handler` answers requests, inside `async with running()`."""

    def __init__(
        self, card: AgentCard, executor: AgentExecutor, engine: AsyncEngine | None
    ) -> None:
        self._http = httpx.AsyncClient(timeout=PUSH_SECONDS, trust_env=False)
        self._engine = engine
        executor = Guarded(executor)

        def owner(context: ServerCallContext) -> str:
            return f"{card.name}/{context.user.user_name}"  # agents may share a database

        self._webhooks = (
            DatabasePushNotificationConfigStore(engine, owner_resolver=owner)
            if engine
            else InMemoryPushNotificationConfigStore()
        )
        push = BasePushNotificationSender(
            self._http, self._webhooks, push_url_validator=may_push_to
        )
        pushes = card.capabilities.push_notifications
        handler = partial(
            DefaultRequestHandler,
            agent_card=card,
            push_config_store=self._webhooks if pushes else None,
            push_sender=push if pushes else None,
            push_url_validator=may_push_to,
            # Let go of a task that waits for input: its answer may go to another replica.
            interrupted_task_timeout=POLL_SECONDS,
        )
        if engine is None:
            self.handler = handler(executor, InMemoryTaskStore())
            return
        self._tasks = SharedTasks(engine, owner_resolver=owner)
        self._leased = Leased(executor, card.name, engine, self._tasks, push)
        events = DatabaseTaskEventStream(engine, create_table=False, poll_interval_s=POLL_SECONDS)
        self.handler = handler(
            self._leased,
            self._tasks,
            event_stream=events,
            request_context_builder=OneMessageAtATime(self._leased),
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._http)
            if self._engine:
                assert isinstance(self._webhooks, DatabasePushNotificationConfigStore)
                stack.push_async_callback(self._engine.dispose)
                await create_tables(self._engine, self._tasks.initialize, self._webhooks.initialize)
                stack.callback(asyncio.create_task(self._leased.run()).cancel)
            stack.push_async_callback(self.handler.aclose)
            yield
