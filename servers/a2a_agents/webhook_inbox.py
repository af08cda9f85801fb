"""A webhook for push notifications. It accepts those that carry WEBHOOK_TOKEN."""

import asyncio
from collections import OrderedDict
from secrets import compare_digest
from typing import Any

import uvicorn
from pydantic import Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agent_settings import Settings


class InboxSettings(Settings):
    WEBHOOK_TOKEN: str = Field(description="set to the token that notifications carry")


settings = InboxSettings.read()
TOKEN = settings.WEBHOOK_TOKEN.encode()
RUNNING = ("TASK_STATE_SUBMITTED", "TASK_STATE_WORKING")
WAIT_SECONDS = 30
KEPT_TASKS = 1000

stopped_in: OrderedDict[str, str] = OrderedDict()
arrival = asyncio.Condition()


async def receive(request: Request) -> Response:
    if not compare_digest(request.headers.get("X-A2A-Notification-Token", "").encode(), TOKEN):
        return Response(status_code=401)
    update: Any = (await request.json()).get("statusUpdate")
    if update and update["status"]["state"] not in RUNNING:
        async with arrival:
            stopped_in[update["taskId"]] = update["status"]["state"]
            if len(stopped_in) > KEPT_TASKS:
                stopped_in.popitem(last=False)
            arrival.notify_all()
    return Response(status_code=204)


async def wait_for_task(request: Request) -> Response:
    """Answers once a notification has said that the task ended or needs the client."""
    task_id = request.path_params["task_id"]
    try:
        async with asyncio.timeout(WAIT_SECONDS), arrival:
            await arrival.wait_for(lambda: task_id in stopped_in)
    except TimeoutError:
        return JSONResponse(f"No such notification came within {WAIT_SECONDS} s.", 404)
    return JSONResponse(stopped_in[task_id])


routes = [Route("/", receive, methods=["POST"]), Route("/wait/{task_id}", wait_for_task)]

if __name__ == "__main__":
    uvicorn.run(Starlette(routes=routes), port=settings.PORT, log_level="warning")
