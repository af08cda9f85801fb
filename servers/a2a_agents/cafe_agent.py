"""A cafe as an A2A agent. It has no model, and an order can reach every task state."""

import asyncio
import re
from collections.abc import Iterable

from a2a.helpers import (
    get_message_text,
    new_data_part,
    new_raw_part,
    new_text_message,
    new_text_part,
    new_url_part,
)
from a2a.server.agent_execution import RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentSkill, Role
from pydantic import Field

from agent_serving import agent_card, serve
from agent_settings import Settings
from task_executor import TaskExecutor, TaskFailed, say

PRICES = {"espresso": 2, "latte": 3, "tea": 2, "cold brew": 4, "milkshake": 5}
SIZES = {"small": 0, "large": 1}
MENU = f"We serve {', '.join(PRICES)}: small or large."


class Pace(Settings):
    STEP_SECONDS: float = Field(0.2, ge=0, description="seconds, 0 or more")
    COLD_BREW_SECONDS: float = Field(300, ge=0, description="seconds, 0 or more")


pace = Pace.read()
card = agent_card(
    "Cafe",
    "Takes an order for a drink, and makes it.",
    [
        AgentSkill(
            id="make_drink",
            name="Make a drink",
            description=MENU,
            tags=["drinks"],
            examples=["A small latte, please", "What is on the menu?"],
        )
    ],
    output_modes=["text/plain", "application/json", "text/html"],
    push=True,
)


def last_named(choices: Iterable[str], text: str) -> str | None:
    found: list[str] = re.findall(rf"\b({'|'.join(choices)})\b", text.lower())
    return found[-1] if found else None


class Cafe(TaskExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.current_task is None and last_named(["menu"], context.get_user_input()):
            await event_queue.enqueue_event(new_text_message(MENU, context_id=context.context_id))
        else:
            await super().execute(context, event_queue)

    async def work(self, context: RequestContext, task: TaskUpdater) -> None:
        # The order so far is in the task's history, so any process that has the task can go on.
        history = context.current_task.history if context.current_task else []
        earlier = [get_message_text(each) for each in history if each.role == Role.ROLE_USER]
        order = " ".join([*earlier, context.get_user_input()])
        drink, size = last_named(PRICES, order), last_named(SIZES, order)
        on_tab = last_named(["tab", "cash"], order) == "tab"

        if drink is None:
            await task.reject(say(task, f"We do not make that. {MENU}"))
        elif size is None:
            await task.requires_input(say(task, "Small or large?"))
        elif on_tab and not context.call_context.user.is_authenticated:
            await task.requires_auth(say(task, "Sign in to use a tab, or pay cash."))
        else:
            await self.make(drink, size, task)

    async def make(self, drink: str, size: str, task: TaskUpdater) -> None:
        await task.start_work(say(task, f"Making a {size} {drink}."))
        if drink == "milkshake":
            raise TaskFailed("The blender is broken.")
        if drink == "cold brew":
            await asyncio.sleep(pace.COLD_BREW_SECONDS)

        chunks = [f"One {size} {drink}, ", "freshly made, ", "is on the counter."]
        for number, chunk in enumerate(chunks):
            await asyncio.sleep(pace.STEP_SECONDS)
            await task.add_artifact(
                [new_text_part(chunk)],
                artifact_id="drink",
                name="drink",
                append=number > 0,
                last_chunk=number == len(chunks) - 1,
            )
        price = PRICES[drink] + SIZES[size]
        receipt = [
            new_data_part({"drink": drink, "size": size, "price": price}),
            new_raw_part(f"{size} {drink}: {price}.00\n".encode(), "text/plain", "receipt.txt"),
            new_url_part("https://cafe.example/allergens", "text/html"),
        ]
        await task.add_artifact(receipt, name="receipt")
        await task.complete()


executor = Cafe()

if __name__ == "__main__":
    serve(card, executor)
