"""Ends the tasks of a replica that died, and leaves those of live replicas alone.

A replica takes a lease as it accepts a message, and renews it while it works. A task that is
still running when its last lease runs out has nobody working on it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from a2a.helpers import new_text_status_update_event
from a2a.server.agent_execution import AgentExecutor, RequestContext, SimpleRequestContextBuilder
from a2a.server.cluster import ConcurrentTaskModificationError, VersionedTaskStore
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.routes.common import StarletteUser
from a2a.server.tasks import PushNotificationSender
from a2a.types import TaskState
from a2a.utils.errors import UnsupportedOperationError
from sqlalchemy import Column, Double, String, Table, extract, func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine
from starlette.authentication import SimpleUser

from agent_settings import Settings
from storage import faults_only_logged, tables
from task_executor import RUNNING, updater

ABANDONED = "The agent stopped while it was working on this task. Send the request again."
ANSWERED = "Another answer to this question came first. Get the task to see what became of it."
WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
ENDED_EARLY = (TaskState.TASK_STATE_CANCELED, TaskState.TASK_STATE_FAILED)
NOW = extract("epoch", func.now())  # the database's clock: the replicas' own may disagree
log = logging.getLogger(__name__)

leases = Table(
    "task_leases",
    tables,
    Column("id", String(36), primary_key=True),
    Column("agent", String(255), nullable=False),
    Column("user_name", String(255), nullable=False),
    Column("task_id", String(36), nullable=False, index=True),
    Column("expires", Double, nullable=False, index=True),
)


class Leased(AgentExecutor):
    """Runs an executor under a lease. Keep `run` going for as long as the agent serves."""

    def __init__(
        self,
        executor: AgentExecutor,
        agent: str,
        engine: AsyncEngine,
        tasks: VersionedTaskStore,
        push: PushNotificationSender | None,
    ) -> None:
        self.executor, self.agent, self.engine = executor, agent, engine
        self.tasks, self.push = tasks, push
        self.seconds = Settings.read().LEASE_SECONDS
        self.held: dict[str, tuple[RequestContext, EventQueue]] = {}

    async def take(self, lease: str, context: RequestContext) -> None:
        row = leases.insert().values(
            id=lease,
            agent=self.agent,
            user_name=context.call_context.user.user_name,
            task_id=context.task_id,
            expires=NOW + self.seconds,
        )
        async with faults_only_logged(), self.engine.begin() as connection:
            try:
                await connection.execute(row)
            except IntegrityError:
                raise UnsupportedOperationError(ANSWERED) from None
        context.call_context.state["lease"] = lease

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        lease = context.call_context.state["lease"]
        self.held[lease] = context, event_queue
        try:
            await self.executor.execute(context, event_queue)
        finally:
            del self.held[lease]  # the row stays: the task's last state may not be saved yet

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await self.executor.cancel(context, event_queue)

    async def run(self) -> None:
        async def repeat(job: Callable[[], Awaitable[None]]) -> None:
            while True:
                try:
                    await job()
                except Exception:
                    log.exception("Leases: %s failed, and will be tried again", job.__name__)
                await asyncio.sleep(self.seconds / 5)

        await asyncio.gather(repeat(self.renew), repeat(self.sweep), repeat(self.stop_ended))

    async def renew(self) -> None:
        if self.held:
            ours = leases.update().where(leases.c.id.in_(list(self.held)))
            async with self.engine.begin() as connection:
                await connection.execute(ours.values(expires=NOW + self.seconds))

    async def stop_ended(self) -> None:
        """Stop work on tasks that another replica ended. The SDK notices only at its next save."""
        for context, event_queue in list(self.held.values()):
            stored = await self.tasks.get(str(context.task_id), context.call_context)
            if stored and stored.task.status.state in ENDED_EARLY:
                await updater(context, event_queue).cancel()

    async def sweep(self) -> None:
        expired = (leases.c.agent == self.agent) & (leases.c.expires < NOW)
        async with self.engine.connect() as connection:
            rows = (await connection.execute(select(leases).where(expired).limit(5000))).all()
        done = [row.id for row in rows if await self._fail_if_abandoned(row.task_id, row.user_name)]
        if done:
            async with self.engine.begin() as connection:
                await connection.execute(leases.delete().where(expired, leases.c.id.in_(done)))

    async def _fail_if_abandoned(self, task_id: str, user_name: str) -> bool:
        """False if the task changed meanwhile, and needs another look."""
        owner = ServerCallContext(user=StarletteUser(SimpleUser(user_name)))
        stored = await self.tasks.get(task_id, owner)
        # In this order: whoever made the task run took a lease first.
        if not stored or stored.task.status.state not in RUNNING or await self._leased(task_id):
            return True
        task = stored.task
        failed = TaskState.TASK_STATE_FAILED
        event = new_text_status_update_event(task.id, task.context_id, failed, ABANDONED)
        event.status.timestamp.GetCurrentTime()
        task.status.CopyFrom(event.status)
        try:
            await self.tasks.save(
                task, event=event, prev=None, prev_version=stored.version, context=owner
            )
        except ConcurrentTaskModificationError:
            return False
        if self.push:
            await self.push.send_notification(task_id, event)
        return True

    async def _leased(self, task_id: str) -> bool:
        live = select(leases.c.id).where(leases.c.task_id == task_id, leases.c.expires >= NOW)
        async with self.engine.connect() as connection:
            return await connection.scalar(live) is not None


class OneMessageAtATime(SimpleRequestContextBuilder):
    """Takes each message's lease, and refuses one that would set two replicas to work on a task."""

    def __init__(self, leased: Leased) -> None:
        super().__init__()
        self.leased = leased

    async def build(self, context: ServerCallContext, *args: Any, **kwargs: Any) -> RequestContext:
        task_id, lease = kwargs.get("task_id"), uuid4()
        if task_id and (stored := await self.leased.tasks.get(task_id, context)):
            status = stored.task.status
            if status.state in RUNNING:
                raise UnsupportedOperationError("The task is still running. Wait, or cancel it.")
            if status.state in WAITING:  # all answers to one question want the same row
                lease = uuid5(NAMESPACE_OID, f"{task_id} {status.timestamp.ToNanoseconds()}")
        request = await super().build(context, *args, **kwargs)
        await self.leased.take(str(lease), request)
        return request
