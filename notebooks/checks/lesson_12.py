"""Run as a program, this file is the agent that streams to its check."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from copy import deepcopy
from typing import Any
from uuid import uuid4

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from workbook.checking import NotYet, exercise, expect, require
from workbook.trials import check_server


def _card(*interfaces: tuple[str, str]) -> dict[str, Any]:
    listed = [
        {
            "url": f"https://agent.example/{n}",
            "protocolBinding": binding,
            "protocolVersion": version,
        }
        for n, (binding, version) in enumerate(interfaces, 1)
    ]
    return {"name": "example", "supportedInterfaces": listed}


@exercise(hint="An interface must pass two tests. When do you know that none does?")
async def choose_interface(endpoint_of: Any) -> None:
    ours, rest = ("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")
    old, newer = ("JSONRPC", "0.3"), ("JSONRPC", "1.1")
    for interfaces in ([rest, ours], [old, rest, ours, ours], [ours, rest], [newer, ours]):
        offers = ", ".join(" ".join(interface) for interface in interfaces)
        wanted = f"https://agent.example/{interfaces.index(ours) + 1}"
        got = endpoint_of(_card(*interfaces))
        expect(f"wrong choice from a card that offers {offers}", got, wanted)
    for interfaces in ([rest, old], []):
        try:
            got = endpoint_of(_card(*interfaces))
        except KeyError, IndexError:  # these are LookupErrors too, but accidents
            raise
        except LookupError:
            continue
        step = "a card with no interface for us was not refused"
        raise NotYet(step, "LookupError", f"no error, and the result {got!r}")


def _message(text: str) -> dict[str, Any]:
    return {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}


def _results(text: str) -> list[dict[str, Any]]:
    ids = {"taskId": "t1", "contextId": "c1"}
    return [
        {"task": {"id": "t1", "contextId": "c1", "status": {"state": "TASK_STATE_WORKING"}}},
        {"artifactUpdate": ids | {"artifact": {"artifactId": "a1", "parts": [{"text": text}]}}},
        {"statusUpdate": ids | {"status": {"state": "TASK_STATE_COMPLETED"}}},
    ]


async def _serve_stream(request: Request) -> Response:
    """Echoes the message's text. A number is an error to refuse with, and "wait" never ends."""
    call = await request.json()
    text = call["params"]["message"]["parts"][0]["text"]
    reply = {"jsonrpc": "2.0", "id": call["id"]}
    if text.startswith("-"):
        return JSONResponse(reply | {"error": {"code": int(text), "message": "Refused."}})

    async def events() -> AsyncIterator[str]:
        starts = ["data: ", ": ping\n\nid: 2\ndata: ", "event: message\ndata:"]
        for start, result in zip(starts, _results(text), strict=True):
            yield f"{start}{json.dumps(reply | {'result': result})}\n\n"
            if text == "wait":
                await asyncio.Event().wait()

    return StreamingResponse(events(), media_type="text/event-stream")


def _judge_refusal(step: str, error: Exception | None, code: int) -> None:
    if error and not hasattr(error, "code"):
        raise error
    if getattr(error, "code", None) != code:
        got = f"{type(error).__name__}: {error}" if error else "no error"
        raise NotYet(step, f"RpcError with the code {code}", got)


@exercise(hint="Print each line that arrives. Then print the headers of a refusal.", seconds=60)
async def stream_by_hand(stream: Any) -> None:
    async with check_server(__file__) as url:
        for text in ("Tea", "The data: are in."):
            results = [result async for result in stream(url, _message(text))]
            first = results[0] if results else None
            opens = isinstance(first, dict) and list(first) == ["task"]
            require("the first thing yielded is not a result", opens, "{'task': {...}}", first)
            hint = "The space after the field's colon is optional."
            expect("some results were lost or changed", results, _results(text), hint)

        for code in (-32001, -32004):
            refusal = None
            try:
                [result async for result in stream(url, _message(str(code)))]
            except Exception as error:
                refusal = error
            _judge_refusal("a refusal was not raised as it came", refusal, code)

        async with aclosing(stream(url, _message("wait"))) as endless:
            try:
                await asyncio.wait_for(anext(endless), 5)
            except TimeoutError:
                hint = "This stream stays open, so its whole body never arrives."
                raise NotYet("events are held back", "an event at once", "none", hint) from None


def _error_of(attempt: Callable[..., object], *arguments: object) -> Exception | None:
    try:
        attempt(*arguments)
    except Exception as error:
        return error
    return None


@exercise(hint="There are three cases: no such task, a task that has ended, and all the others.")
async def cancel_task(cancel: Any) -> None:
    def store(**states: str) -> dict[str, Any]:
        return {
            key: {"id": key, "contextId": "c1", "status": {"state": f"TASK_STATE_{state}"}}
            for key, state in states.items()
        }

    for state in ("WORKING", "SUBMITTED", "INPUT_REQUIRED", "AUTH_REQUIRED"):
        tasks = store(t1="WORKING", t7=state)
        before, returned = deepcopy(tasks), cancel(tasks, {"id": "t7"})
        stored = tasks.get("t7", {})
        got = stored.get("status", {}).get("state")
        expect(f"a stored task in {state} was not canceled", got, "TASK_STATE_CANCELED")
        ids = stored.get("id"), stored.get("contextId")
        expect("the task lost some of its fields", ids, ("t7", "c1"))
        expect("the task itself was not returned", returned, stored)
        expect("another task was changed", tasks.get("t1"), before["t1"])
    for state in ("COMPLETED", "FAILED", "CANCELED", "REJECTED"):
        tasks = store(t3=state)
        refusal = _error_of(cancel, tasks, {"id": "t3"})
        _judge_refusal(f"a task in {state} got the wrong answer", refusal, -32002)
        expect("an ended task was changed", tasks, store(t3=state))
    refusal = _error_of(cancel, store(t7="WORKING"), {"id": "t8"})
    _judge_refusal("an unknown id got the wrong answer", refusal, -32001)


if __name__ == "__main__":
    app = Starlette(routes=[Route("/", _serve_stream, methods=["POST"])])
    uvicorn.run(app, port=int(os.environ["PORT"]))
