import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any
from uuid import uuid4

from workbook import launch
from workbook.checking import NotYet, exercise, expect, require

CAFE = "servers/a2a_agents/cafe_agent.py"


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


@exercise(hint="Test both protocolBinding and protocolVersion, and raise after the loop.")
async def choose_interface(endpoint_of: Any) -> None:
    ours, rest, old = ("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3")
    for interfaces, wanted in [
        ([rest, ours], "https://agent.example/2"),
        ([old, rest, ours, ours], "https://agent.example/3"),
        ([ours, rest], "https://agent.example/1"),
        ([rest, old], "LookupError"),
    ]:
        try:
            got = endpoint_of(_card(*interfaces))
        except LookupError:
            got = "LookupError"
        offers = ", ".join(" ".join(interface) for interface in interfaces)
        expect(f"wrong choice from a card that offers {offers}", got, wanted)


def _message(text: str, **ids: str) -> dict[str, Any]:
    return {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}], **ids}


@exercise(
    hint='For each line that starts with "data:", parse the rest and yield its result.', seconds=90
)
async def stream_by_hand(stream: Any) -> None:
    settings = {"STEP_SECONDS": "0"}
    cafe = await launch(CAFE, name="checking_cafe", env=settings, watch=False)
    try:
        events = [event async for event in stream(cafe.url, _message("A large espresso"))]
        first = events[0] if events else None
        opens = isinstance(first, dict) and list(first) == ["task"]
        require("the first thing yielded is not a result", opens, "{'task': {...}}", first)
        updates = [each["artifactUpdate"] for each in events if "artifactUpdate" in each]
        text = "".join(update["artifact"]["parts"][0].get("text", "") for update in updates)
        expect(
            "some events were lost", text, "One large espresso, freshly made, is on the counter."
        )

        try:
            got: object = [each async for each in stream(cafe.url, _message("large", taskId="t0"))]
        except Exception as error:
            got = getattr(error, "code", repr(error))
        hint = "A refusal is plain JSON, with no data: line. Look at the Content-Type."
        require("a refusal was not raised", got == -32001, "RpcError with code -32001", got, hint)

        # A cold brew takes minutes, so only a client that does not wait for the end gets this far.
        async with aclosing(stream(cafe.url, _message("A large cold brew"))) as slow:
            try:
                await asyncio.wait_for(anext(slow), 15)
            except TimeoutError:
                hint = "Yield inside the loop over aiter_lines(), without reading the whole body."
                raise NotYet("events are held back", "an event at once", "none", hint) from None
    finally:
        cafe.kill()


def _code_of(attempt: Callable[..., object], *arguments: object) -> object:
    try:
        attempt(*arguments)
    except Exception as error:
        return getattr(error, "code", repr(error))
    return "no error"


@exercise(hint="Find the task with get_task, refuse the four ended states, then set its status.")
async def cancel_task(cancel: Any) -> None:
    def store(state: str) -> dict[str, Any]:
        return {"t7": {"id": "t7", "contextId": "c1", "status": {"state": f"TASK_STATE_{state}"}}}

    t7 = {"id": "t7"}
    for state in ("WORKING", "SUBMITTED", "INPUT_REQUIRED", "AUTH_REQUIRED"):
        expect(f"a task in {state} was refused", _code_of(cancel, store(state), t7), "no error")
        tasks = store(state)
        returned = cancel(tasks, t7)
        got = tasks["t7"]["status"]["state"]
        expect(f"a stored task in {state} was not canceled", got, "TASK_STATE_CANCELED")
        expect("the task itself was not returned", returned, tasks["t7"])
    for state in ("COMPLETED", "FAILED", "CANCELED", "REJECTED"):
        tasks = store(state)
        expect(f"wrong error for a {state} task", _code_of(cancel, tasks, t7), -32002)
        expect("an ended task was changed", tasks, store(state))
    expect(
        "wrong error for an unknown id", _code_of(cancel, store("WORKING"), {"id": "t8"}), -32001
    )
