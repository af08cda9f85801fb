from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import pytest
from a2a.helpers import new_text_part
from a2a.server.agent_execution import RequestContext
from a2a.server.tasks import TaskUpdater
from google.genai.types import FunctionCall
from mcp import Client
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

from workbook.agent_trials import ScriptedAgent, client_of
from workbook.checking import exercise, expect, require
from workbook.errors import describe

Test = Callable[[Any], Awaitable[None]]
Subject = AbstractAsyncContextManager[Any]


async def _failure(test: Test, subject: Subject) -> str | None:
    async with subject as client:
        try:
            await test(client)
        except (Exception, pytest.fail.Exception) as error:  # pytest's is not an Exception
            return describe(error)
    return None


async def _tells_apart(test: Test, right: list[Subject], wrong: dict[str, Subject]) -> None:
    for subject in right:
        failure = await _failure(test, subject)
        hint = "Assert only what the exercise promises, and not the exact wording."
        require("your test fails where nothing is wrong", not failure, "a pass", failure, hint)
    for bug, subject in wrong.items():
        require(f"your test misses {bug}", await _failure(test, subject), "a failure", "a pass")


def _divider(
    quotient: Callable[[float, float], float] = lambda a, b: a / b,
    complaint: str = "Cannot divide by zero.",
    marked: bool = True,
) -> Client:
    server = MCPServer("arithmetic")

    @server.tool()
    def divide(a: float, b: float) -> CallToolResult:
        if b == 0:
            return CallToolResult(content=[TextContent(text=complaint)], is_error=marked)
        result = quotient(a, b)
        answer = {"result": result, "expression": f"{a:.15g} / {b:.15g} = {result:.15g}"}
        return CallToolResult(content=[TextContent(text=str(answer))], structured_content=answer)

    return Client(server)


@exercise(hint="Divide 7 by 2, then by 0. For 0, assert on is_error and on the text.")
async def catch_the_bugs(test: Test) -> None:
    wrong: dict[str, Subject] = {
        "a server that swaps a and b": _divider(lambda a, b: b / a if a else 0),
        "a server that rounds down": _divider(lambda a, b: a // b),
        "a division by zero that is not marked as failed": _divider(marked=False),
        "a failure that does not say why": _divider(complaint="Error executing tool divide"),
    }
    await _tells_apart(test, [_divider()], wrong)


def _cafe(
    question: str | None = "Small or large?", drink: str = "One {} latte.", ends: bool = True
) -> Subject:
    async def work(context: RequestContext, task: TaskUpdater) -> None:
        if context.current_task is None and question is not None:
            asking = task.new_agent_message([new_text_part(question)]) if question else None
            return await task.requires_input(asking)
        await task.add_artifact([new_text_part(drink.format(context.get_user_input()))])
        return await (task.complete() if ends else task.failed())

    return client_of(ScriptedAgent(work))


@exercise(
    hint="Assert that the question has text, then on the state and artifact after the answer."
)
async def question_contract(test: Test) -> None:
    right = [_cafe(), _cafe("Which size would you like?", "Here is your latte, {} as ordered.")]
    wrong = {
        "a cafe that never asks": _cafe(question=None, drink="One large latte."),
        "a cafe that waits with no question": _cafe(question=""),
        "a cafe that ignores the answer": _cafe(drink="One small latte."),
        "a cafe that does not complete the task": _cafe(ends=False),
    }
    await _tells_apart(test, right, wrong)


@exercise(hint="Handle wanted=None and calls=None, then compare the count, name and arguments.")
async def strict_grader(is_right: Any) -> None:
    def renew(name: str = "renew", **arguments: str) -> FunctionCall:
        return FunctionCall(name=name, args=arguments)

    emma, wanted = renew(title="Emma"), ("renew", {"title": "Emma"})
    cases = [
        ("the wanted call", [emma], wanted, True),
        ("the wanted call in capitals", [renew(title="EMMA")], wanted, True),
        ("the wrong book", [renew(title="Dracula")], wanted, False),
        ("the wrong tool", [renew("give_back", title="Emma")], wanted, False),
        ("a missing argument", [renew()], wanted, False),
        ("an extra argument", [renew(title="Emma", weeks="9")], wanted, False),
        ("the wanted call made twice", [emma, emma], wanted, False),
        ("no call, where one is wanted", None, wanted, False),
        ("no call, where none is wanted", None, None, True),
        ("a call, where none is wanted", [emma], None, False),
    ]
    for what, calls, goal, right in cases:
        expect(f"the grade for {what} is wrong", bool(is_right(calls, goal)), right)
