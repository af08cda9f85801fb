"""The time graph as an A2A agent: JSON-RPC, REST and protocol 0.3, with streaming and push."""

from typing import Any

from a2a.helpers import new_data_part, new_text_part
from a2a.server.agent_execution import RequestContext
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from agent_serving import agent_card, serve
from graph_storage import checkpointer
from task_executor import TaskExecutor, say
from time_graph import builder

card = agent_card(
    "Clock",
    "Tells the time anywhere, now or after a short wait.",
    [
        AgentSkill(
            id="tell_time",
            name="Tell the time",
            description="Reads a clock, and asks whether you want 12-hour or 24-hour time.",
            tags=["time", "clock"],
            examples=["What time is it in Tokyo?"],
        )
    ],
    output_modes=["text/plain", "application/json"],
    push=True,
    rest=True,
    v0_3=True,
)


class ClockExecutor(TaskExecutor):
    async def work(self, context: RequestContext, task: TaskUpdater) -> None:
        text = context.get_user_input()
        if not text.strip() and not context.current_task:
            return await task.reject(say(task, "Send your question as text."))
        step: Any = Command(resume=text) if context.current_task else {"question": text}
        thread: RunnableConfig = {"configurable": {"thread_id": task.task_id}}

        async with checkpointer() as saver:
            graph = builder.compile(checkpointer=saver)
            async for progress in graph.astream(step, thread, stream_mode="custom"):
                await task.start_work(say(task, str(progress)))
            snapshot = await graph.aget_state(thread)

        state = snapshot.values
        if snapshot.interrupts:
            await task.requires_input(say(task, snapshot.interrupts[0].value))
        elif "refusal" in state:
            await task.reject(say(task, state["refusal"]))
        else:
            data = {"zone": state["zone"], "time": state["iso_time"]}
            parts = [new_text_part(state["answer"]), new_data_part(data)]
            await task.add_artifact(parts, name="time")
            await task.complete()


executor = ClockExecutor()

if __name__ == "__main__":
    serve(card, executor)
