"""Executors whose tasks always end, and whose failures give nothing away."""

import asyncio
import logging
from abc import abstractmethod

from a2a.helpers import new_task, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import Event, EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, Task, TaskState, TaskStatusUpdateEvent

from agent_settings import Settings

RUNNING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
log = logging.getLogger(__name__)


class TaskFailed(Exception):
    """Fails the task with words meant for the client. Other exceptions are only logged."""


class TaskExecutor(AgentExecutor):
    """An executor that answers every request with a task. Write `work`."""

    @abstractmethod
    async def work(self, context: RequestContext, task: TaskUpdater) -> None:
        """Take the task to a final state, or to a question."""

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.current_task is None:
            await event_queue.enqueue_event(submitted(context))
        await self.work(context, updater(context, event_queue))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()  # the SDK then cancels `work`


def say(task: TaskUpdater, text: str) -> Message:
    """The message that goes with a change of state."""
    return task.new_agent_message([new_text_part(text)])


def submitted(context: RequestContext) -> Task:
    assert context.task_id and context.context_id and context.message
    state = TaskState.TASK_STATE_SUBMITTED
    return new_task(context.task_id, context.context_id, state, history=[context.message])


def updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(event_queue, context.task_id, context.context_id)


class Guarded(AgentExecutor):
    """Fails the task of an executor that raises, overruns, or returns with its task running."""

    def __init__(self, executor: AgentExecutor) -> None:
        self.executor = executor
        self.seconds = Settings.read().TASK_SECONDS

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        events = _Watched(event_queue, has_task=context.current_task is not None)
        reason = "The agent stopped without finishing the task."
        try:
            async with asyncio.timeout(self.seconds) as limit:
                await self.executor.execute(context, events)
        except TaskFailed as failure:
            reason = str(failure)
        except Exception:
            log.exception("Task %s failed", context.task_id)
            reason = "The agent met an error. Its log has the details, under this task's id."
            if limit.expired():
                reason = f"The task ran past the agent's TASK_SECONDS ({self.seconds:g})."
        if events.settled:
            return
        if not events.has_task:
            await event_queue.enqueue_event(submitted(context))
        task = updater(context, event_queue)
        await task.failed(say(task, reason))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await self.executor.cancel(context, event_queue)


class _Watched(EventQueue):
    """Passes events on, and notes whether they leave the client with nothing to wait for."""

    def __init__(self, queue: EventQueue, has_task: bool) -> None:
        self.queue, self.has_task, self.settled = queue, has_task, False

    async def enqueue_event(self, event: Event) -> None:
        if isinstance(event, Task | TaskStatusUpdateEvent) and not event.status.timestamp.seconds:
            event.status.timestamp.GetCurrentTime()  # replicas tell two questions apart by it
        await self.queue.enqueue_event(event)
        self.has_task |= isinstance(event, Task)
        if isinstance(event, Message):
            self.settled = True
        elif isinstance(event, Task | TaskStatusUpdateEvent):
            self.settled = event.status.state not in RUNNING
