"""The SDK's request handler, with its tasks in AGENT_DATABASE, which replicas share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from a2a.server.agent_execution import AgentExecutor
from a2a.server.cluster import DatabaseTaskEventStream, VersionedDatabaseTaskStore
from a2a.server.context import ServerCallContext
from a2a.server.tasks import DatabasePushNotificationConfigStore
from a2a.types import AgentCard

from request_handling import POLL_SECONDS, Handling
from storage import create_tables, database, faults_only_logged
from task_leases import Leased, OneMessageAtATime


class SharedTasks(VersionedDatabaseTaskStore):
    get = faults_only_logged()(VersionedDatabaseTaskStore.get)
    save = faults_only_logged()(VersionedDatabaseTaskStore.save)
    list = faults_only_logged()(VersionedDatabaseTaskStore.list)


class DatabaseHandling(Handling):
    webhooks: DatabasePushNotificationConfigStore

    def __init__(self, card: AgentCard, executor: AgentExecutor) -> None:
        engine = database()
        assert engine
        self.engine, self.tasks = engine, SharedTasks(engine, owner_resolver=self.owner)
        super().__init__(card, executor)

    def owner(self, context: ServerCallContext) -> str:
        return f"{self.card.name}/{context.user.user_name}"  # agents may share a database

    def webhook_store(self) -> DatabasePushNotificationConfigStore:
        return DatabasePushNotificationConfigStore(self.engine, owner_resolver=self.owner)

    def task_options(self) -> dict[str, Any]:
        self.leased = Leased(self.executor, self.card.name, self.engine, self.tasks, self.push)
        return {
            "agent_executor": self.leased,
            "task_store": self.tasks,
            "event_stream": DatabaseTaskEventStream(
                self.engine, create_table=False, poll_interval_s=POLL_SECONDS
            ),
            "request_context_builder": OneMessageAtATime(self.leased),
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.engine.dispose)
            await create_tables(self.engine, self.tasks.initialize, self.webhooks.initialize)
            stack.callback(asyncio.create_task(self.leased.run()).cancel)
            await stack.enter_async_context(super().running())
            yield
