import asyncio
from typing import Any, TypedDict

from a2a.helpers import get_message_text, new_text_part
from a2a.server.agent_execution import RequestContext
from a2a.server.tasks import TaskUpdater
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from workbook.agent_trials import ScriptedAgent, client_of, request, result_of, sent, state_of
from workbook.checking import exercise, expect


@exercise(hint="Call `await task.reject()` before the early return.")
async def always_ends(executor_class: Any) -> None:
    async with client_of(executor_class()) as client:
        for text in ("0", "-4", "soon"):
            task = await sent(client, text)
            expect(f"after {text!r} the state is wrong", state_of(task), "TASK_STATE_REJECTED")
        task = await sent(client, "4")
        expect("after '4' the state is wrong", state_of(task), "TASK_STATE_COMPLETED")
        expect("the count from 4 is wrong", result_of(task).split(), ["4", "3", "2", "1"])


class Order(TypedDict, total=False):
    request: str
    answer: str


@exercise(hint="Use the task's id as the thread id, and resume when context.current_task is set.")
async def graph_executor(executor_class: Any) -> None:
    def tailor(state: Order) -> Order:
        return {"answer": f"{interrupt('Size?')} {interrupt('Colour?')} {state['request']}"}

    builder = StateGraph(Order).add_node(tailor).add_edge(START, "tailor")
    async with client_of(executor_class(builder.compile(InMemorySaver()))) as client:
        coat = await sent(client, "coat")
        expect("the graph paused, but not the task", state_of(coat), "TASK_STATE_INPUT_REQUIRED")
        expect("the question is wrong", get_message_text(coat.status.message), "Size?")

        in_same_context = request("hat")
        in_same_context.message.context_id = coat.context_id
        hat = (await anext(client.send_message(in_same_context))).task
        coat = await sent(client, "long", coat.id)
        expect("the second question is wrong", get_message_text(coat.status.message), "Colour?")
        hat = await sent(client, "small", hat.id)
        asked = get_message_text(hat.status.message)
        expect("a second task in the same context lost its place", asked, "Colour?")
        done = [await sent(client, "red", coat.id), await sent(client, "green", hat.id)]
    results = [result_of(task) for task in done]
    expect("two tasks in one context went wrong", results, ["long red coat", "small green hat"])
    expect("the final state is wrong", state_of(done[0]), "TASK_STATE_COMPLETED")


@exercise(hint="Drain the stream, catch UnsupportedOperationError, then return get_task's result.")
async def rejoin(rejoin: Any) -> None:
    started: asyncio.Queue[str] = asyncio.Queue()

    async def bake(context: RequestContext, task: TaskUpdater) -> None:
        await task.start_work()
        started.put_nowait(task.task_id)
        await asyncio.sleep(0.5)
        await task.add_artifact([new_text_part("bread")])
        await task.complete()

    async with (
        client_of(ScriptedAgent(bake), streaming=True) as client,
        asyncio.TaskGroup() as group,
    ):
        group.create_task(sent(client, "Bake"))
        task_id = await started.get()
        await asyncio.sleep(0.05)  # for the task to be saved
        for when in ("while the task was running", "after the task had ended"):
            whole = await rejoin(client, task_id)
            got = state_of(whole), result_of(whole)
            expect(f"called {when}, it is wrong", got, ("TASK_STATE_COMPLETED", "bread"))
