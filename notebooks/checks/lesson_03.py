from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory
from typing import Any

from mcp import Client
from mcp.server.mcpserver import MCPServer

from workbook import course, stdio
from workbook.checking import exercise, expect, require
from workbook.gateway.conversation import Conversation, Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.trials import text_of


@asynccontextmanager
async def _with_word_tools(manager: Any) -> AsyncIterator[Any]:
    server = MCPServer("words")

    @server.tool()
    def shout(text: str) -> str:
        return text.upper()

    @server.tool()
    def reverse(text: str) -> str:
        return text[::-1]

    async with Client(server) as client:
        await manager.add(client)
        yield manager


@exercise(hint="Test `name not in manager.owners` before the call, and return a CallToolResult.")
async def unknown_tool(safe_call: Any, manager_class: Any) -> None:
    async with _with_word_tools(manager_class()) as manager:
        result = await safe_call(manager, "whisper", {"text": "hi"})
        said = text_of(result)
        require("the result is not marked as failed", result.is_error, "is_error=True", result)
        listed = "shout" in said and "reverse" in said
        require("the real tools are not listed", listed, "text with shout and reverse", said)
        result = await safe_call(manager, "reverse", {"text": "drawer"})
        expect("a real tool no longer works", text_of(result), "reward")


@exercise(hint="Loop over range(max_turns), and raise RuntimeError after the loop.")
async def turn_limit(agent: Any, manager_class: Any) -> None:
    again = call("shout", text="again")
    async with _with_word_tools(manager_class()) as manager:
        with ScriptedModel(*[again] * 8, "I give up.") as model:
            try:
                ending = f"it returned {await agent(model.client(), manager, 'Go.', 3)!r}"
            except RuntimeError:
                ending = "RuntimeError"
            expect("with max_turns=3, the number of model turns is wrong", len(model.seen), 3)
            expect("the loop ran out of turns but did not say so", ending, "RuntimeError")

        with ScriptedModel(*[again] * 4, "Done.") as model:
            answer = await agent(model.client(), manager, "Go.", 5)
            expect("an answer on the last allowed turn was lost", answer, "Done.")
            expect("the model did not get each tool's result", len(model.results()), 4)


@exercise(hint="Make a McpToolset for each of recipes.values(), as make_agent does.", seconds=60)
async def agent_for_config(agent_for: Any) -> None:
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    wanted = [call("echo", text="marco"), call("run_command", command="echo $((6 * 7))")]

    def call_what_is_offered(conversation: Conversation) -> Iterator[Part]:
        names = {tool["name"] for tool in conversation["tools"]}
        return iter([each for each in wanted if each["call"] in names] or [{"text": "No tools."}])

    with (
        TemporaryDirectory(dir=course.lesson_folder()) as folder,
        ScriptedModel(call_what_is_offered, "Done.") as double,
    ):
        recipes = {
            "first": stdio("servers/mcp_servers/echo.py"),
            "second": stdio("servers/mcp_servers/terminal.py", env={"TERMINAL_WORKSPACE": folder}),
        }
        agent = agent_for(recipes, Gemini(client=double.client()))
        async with InMemoryRunner(agent) as runner:
            await runner.run_debug("Go.", quiet=True)
        offered = sorted(tool["name"] for tool in double.seen[0]["tools"])
        expect("the model was not offered every tool", offered, ["echo", "run_command"])
        results = str(double.results())
        reached = "marco" in results and "42" in results
        require("the calls did not reach the servers", reached, "marco and 42", results)
