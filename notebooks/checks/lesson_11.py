import asyncio
from typing import Any

from a2a.helpers import new_text_message, new_text_part
from a2a.server.agent_execution import RequestContext
from a2a.server.tasks import TaskUpdater
from a2a.types import GetTaskRequest, TaskState

from workbook.agent_trials import ScriptedAgent, client_of, request, result_of, sent, state_of
from workbook.checking import exercise, expect

ANSWERS = {"From where?": "Oslo", "To where?": "Lima", "Which day?": "Friday"}


@exercise(hint="Loop while the task needs input, and send each answer with task_id=task.id.")
async def converse(converse: Any) -> None:
    heard: dict[str, list[str]] = {}

    async def book(context: RequestContext, task: TaskUpdater) -> None:
        said = heard.setdefault(task.task_id, [])
        said.append(context.get_user_input())
        questions = list(ANSWERS)[len(said) - 1 :]
        if said[0] != "Book a flight":
            await task.reject()
        elif questions:
            await task.requires_input(new_text_message(questions[0]))
        else:
            await task.add_artifact([new_text_part(" ".join(said[1:]))])
            await task.complete()

    async with client_of(ScriptedAgent(book)) as client:
        task = await converse(client, "Book a flight", ANSWERS.__getitem__)
        expect("the answers did not all go to one task, so the task count is wrong", len(heard), 1)
        expect("with three questions, the state is wrong", state_of(task), "TASK_STATE_COMPLETED")
        expect("the agent got the wrong answers", result_of(task), "Oslo Lima Friday")
        task = await converse(client, "Sing", ANSWERS.__getitem__)
        expect("a rejected task was not returned", state_of(task), "TASK_STATE_REJECTED")


@exercise(hint="Return unless the state is submitted or working. After the loop, cancel the task.")
async def wait_or_cancel(wait_or_cancel: Any) -> None:
    go = asyncio.Event()

    async def reach(context: RequestContext, task: TaskUpdater) -> None:
        await go.wait()
        state = context.get_user_input()
        await task.update_status(TaskState.Value(state))
        if state in ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING"):
            await asyncio.Event().wait()

    async with client_of(ScriptedAgent(reach), polling=True) as client:
        for name in ("COMPLETED", "FAILED", "REJECTED", "INPUT_REQUIRED", "AUTH_REQUIRED"):
            go.clear()
            state = f"TASK_STATE_{name}"
            task = await sent(client, state)
            asyncio.get_running_loop().call_later(0.02, go.set)
            task = await wait_or_cancel(client, task.id, 20)
            expect(f"a task that reached {name} was not returned as it was", state_of(task), state)
        for name in ("WORKING", "SUBMITTED"):
            task = await sent(client, f"TASK_STATE_{name}")
            returned = await wait_or_cancel(client, task.id, 3)
            stored = await client.get_task(GetTaskRequest(id=task.id))
            canceled = "TASK_STATE_CANCELED"
            expect(f"a task that stayed {name} was not canceled", state_of(stored), canceled)
            expect("the canceled task was not the one returned", state_of(returned), canceled)


@exercise(hint="Keep a text for each artifact id. Add to it only when update.append is true.")
async def assemble(assemble: Any) -> None:
    async def write(context: RequestContext, task: TaskUpdater) -> None:
        await task.start_work(new_text_message("Writing."))
        for key, text, append in [
            ("title", "Draft", False),
            ("poem", "Row, ", False),
            ("poem", "row, ", True),
            ("title", "A boat", False),
            ("poem", "row, ", True),
            ("title", " song", True),
            ("poem", "gently.", True),
        ]:
            await task.add_artifact([new_text_part(text)], artifact_id=key, append=append)
        await task.complete()

    async with client_of(ScriptedAgent(write), streaming=True) as client:
        events = [event async for event in client.send_message(request("Write"))]
    whole = {"title": "A boat song", "poem": "Row, row, row, gently."}
    expect("the artifacts' texts are wrong", dict(assemble(events)), whole)
