from tempfile import TemporaryDirectory
from typing import Any

from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain_google_genai import ChatGoogleGenerativeAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from workbook import course, launch, stdio
from workbook.checking import exercise, expect, require
from workbook.gateway.scripted import ScriptedModel, call


def _chat_model(double: ScriptedModel) -> ChatGoogleGenerativeAI:
    return ChatGoogleGenerativeAI(model="double", base_url=double.url, api_key=double.key)


def _valves() -> MCPServer:
    server = MCPServer("valves")

    @server.tool()
    def turn(stuck: bool) -> str:
        if stuck:
            raise ToolError("It is stuck.")
        return "Turned, with no error."

    return server


@exercise(
    hint='Go backwards while message.type is "tool". Return END, with no quotes, or "model".',
    seconds=60,
)
async def stop_on_failure(after_tools: Any) -> None:
    works, fails = call("turn", stuck=False), call("turn", stuck=True)

    async def last_node(*turns: Any, prompts: int = 1) -> str:
        with ScriptedModel(*turns, "Done.") as double:
            model = _chat_model(double)

            async def ask_model(state: MessagesState) -> dict[str, Any]:
                return {"messages": [await model.ainvoke(state["messages"])]}

            builder = StateGraph(MessagesState)
            builder.add_node("model", ask_model).add_node("tools", ToolNode(tools))
            builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
            builder.add_conditional_edges("tools", after_tools, ["model", END])
            messages: list[Any] = []
            for _ in range(prompts):
                state: Any = {"messages": [*messages, "Go."]}
                messages = (await builder.compile().ainvoke(state))["messages"]
        return "END" if messages[-1].type == "tool" else "model"

    async with MCPAdapter(_valves()) as adapter:
        tools = await adapter.list_tools()
        expect("after a failed call, the next node is wrong", await last_node(fails), "END")
        expect("after a good call, the next node is wrong", await last_node(works), "model")
        step = "the first of two calls failed, and the next node is wrong"
        expect(step, await last_node([fails, works]), "END")
        step = "a failure under an earlier prompt stopped this one"
        expect(step, await last_node(fails, works, prompts=2), "model")


@exercise(hint="Make the thread id from `person`, and from nothing else.", seconds=60)
async def thread_per_person(reply_to: Any) -> None:
    with ScriptedModel("Noted.") as double:
        agent = create_agent(_chat_model(double), checkpointer=InMemorySaver())

        async def sent_for(person: str, text: str) -> list[str]:
            expect("the reply is wrong", await reply_to(agent, person, text), "Noted.")
            turns = double.seen[-1]["turns"]
            return [turn["parts"][0]["text"] for turn in turns if turn["role"] == "user"]

        await sent_for("Grace", "My locker is 41.")
        sent = await sent_for("Gus", "Hello.")
        expect("when Gus wrote, the model was sent the wrong messages", sent, ["Hello."])
        sent = await sent_for("Grace", "Which locker?")
        expect("Grace's conversation did not last", sent, ["My locker is 41.", "Which locker?"])


@exercise(
    hint="Give MCPAdapter a URL, or a StdioTransport with the entry's env, and await list_tools().",
    seconds=90,
)
async def port_to_adapter(get_tools: Any) -> None:
    sums = await launch(
        "servers/mcp_servers/arithmetic.py", "add", "--transport", "streamable-http", name="sums"
    )
    try:
        with TemporaryDirectory(dir=course.lesson_folder()) as folder:
            shell = stdio(
                "servers/mcp_servers/terminal.py", name="shell", env={"TERMINAL_WORKSPACE": folder}
            )
            entry = shell.model_dump(include={"command", "args", "env"})
            found = await get_tools(
                {
                    "sums": {"transport": "streamable_http", "url": f"{sums.url}/mcp"},
                    "shell": {"transport": "stdio", **entry},
                }
            )
            tools = {tool.name: tool for tool in found}
            expect("the list of tools is wrong", sorted(tools), ["add", "run_command"])
            result = str(await tools["add"].ainvoke({"a": 1200, "b": 34}))
            require("add(1200, 34) did not reach its server", "1234" in result, "1234", result)
    finally:
        await sums.stop()
