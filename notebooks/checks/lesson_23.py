from collections.abc import AsyncIterator
from typing import Any

from a2a.client import A2AClientError, Client
from a2a.server.agent_execution import RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import SendMessageRequest, StreamResponse, TaskState
from a2a.utils.errors import InternalError

from workbook.agent_trials import ScriptedAgent, client_of, result_of, sent, state_of
from workbook.checking import NotYet, exercise, expect


@exercise(hint="Read the flowers from the first message in context.current_task.history.")
async def survives_restart(executor_class: Any) -> None:
    async with client_of(executor_class()) as client:
        waiting, _ = await sent(client, "Tulips"), await sent(client, "Roses")
    step = "after the first message, the state is wrong"
    expect(step, state_of(waiting), "TASK_STATE_INPUT_REQUIRED")

    # New ids, because a dict outside the executor would outlive this pretended restart.
    waiting.id, waiting.context_id = "the waiting task's id", "its context's id"
    store = InMemoryTaskStore()
    await store.save(waiting, ServerCallContext())
    async with client_of(executor_class(), store=store) as client:
        try:
            done = await sent(client, "Grace", waiting.id)
        except InternalError as error:
            step = "after the restart, the executor looked for something that it no longer has"
            raise NotYet(step, "'Tulips for Grace'", f"an exception: {error}") from error
    expect("after the restart, the result is wrong", result_of(done), "Tulips for Grace")


@exercise(hint="A task is abandoned if it is submitted or working, and none of its leases is live.")
async def abandoned(abandoned: Any) -> None:
    cases = {
        "a working task whose lease ran out": ("WORKING", [90], True),
        "a submitted task whose lease ran out": ("SUBMITTED", [90], True),
        "a working task with a live lease": ("WORKING", [110], False),
        "a task that waits for input": ("INPUT_REQUIRED", [90], False),
        "a task that waits for a credential": ("AUTH_REQUIRED", [90], False),
        "a completed task": ("COMPLETED", [90], False),
        "a canceled task": ("CANCELED", [90], False),
        "a working task with an old lease and a live one": ("WORKING", [50, 110], False),
        "a working task with a live lease and an old one": ("WORKING", [110, 50], False),
        "a working task with two old leases": ("WORKING", [50, 90], True),
    }
    tasks = {name: TaskState.Value(f"TASK_STATE_{case[0]}") for name, case in cases.items()}
    leases = [(name, expires) for name, case in cases.items() for expires in case[1]]
    found = set(abandoned(tasks, leases, 100))
    for name, (_, _, is_abandoned) in cases.items():
        expect(f"is {name} abandoned?", name in found, is_abandoned)


class _Unreliable:
    """A client that loses the request or the reply of its first messages."""

    def __init__(self, client: Client, losses: list[str]) -> None:
        self._client, self._losses = client, iter(losses)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def send_message(self, request: SendMessageRequest) -> AsyncIterator[StreamResponse]:
        lost = next(self._losses, None)
        if lost != "request":
            reply = await anext(self._client.send_message(request))
        if lost:
            raise A2AClientError("The connection broke.")
        yield reply


@exercise(
    hint="Send with one context id of your own, and list that context's tasks after an error."
)
async def order_once(order_once: Any) -> None:
    made: list[str] = []

    async def make(context: RequestContext, task: TaskUpdater) -> None:
        made.append(task.task_id)
        await task.complete()

    async with client_of(ScriptedAgent(make)) as client:
        for losses in ([], ["reply"], ["request"], ["request", "request", "reply"]):
            made.clear()
            task = await order_once(_Unreliable(client, losses), "A bagel")
            story = f"with a lost {', then a lost '.join(losses)}" if losses else "with no loss"
            expect(f"{story}, the number of orders made is wrong", len(made), 1)
            expect(f"{story}, the wrong task was returned", task.id, made[0])
        try:
            ending = repr(await order_once(_Unreliable(client, ["request"] * 3), "A bagel"))
        except RuntimeError:
            ending = "RuntimeError"
        expect("three lost requests did not end in an error", ending, "RuntimeError")
