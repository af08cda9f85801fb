import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workbook import connect, course, launch
from workbook.checking import exercise, expect, require
from workbook.gateway.conversation import Part
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.agent_chat import AgentChat
from workbook.hosts.config import parse_config
from workbook.hosts.events import Text
from workbook.processes import Server
from workbook.trials import called, offered, text_of


async def _words(chat: AgentChat, text: str) -> str:
    return "".join([event.text async for event in chat.send(text) if isinstance(event, Text)])


async def _through_a_host(wanted: Part, agents: list[str], servers: dict[str, Any]) -> str:
    """What the model of a running host gets for its call, after its files have been edited."""
    with (
        TemporaryDirectory(dir=course.lesson_folder()) as folder,
        ScriptedModel(wanted, "Done.") as model,
    ):
        registry, config = Path(folder, "registry.json"), Path(folder, "config.json")
        env = {"AGENT_REGISTRY": str(registry), "MCP_CONFIG": str(config) if servers else ""}
        host = await launch(
            "servers/a2a_agents/host_agent.py", name="second_host", env=env | model.variables()
        )
        try:
            registry.write_text(json.dumps(agents), encoding="utf-8")
            config.write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
            await _words(AgentChat(host.url), "Go.")
        finally:
            host.kill()
        return str(*model.results()[0]["value"].values())


@exercise(hint='Set config["mcpServers"][name]["includeTools"].')
async def restrict_tools(restricted: Any) -> None:
    entries = {"files": {"command": "files"}, "mail": {"command": "mail", "args": ["--inbox"]}}
    answer = restricted({"mcpServers": entries}, "mail", ["read", "search"])
    servers = parse_config(json.dumps(answer).encode(), "Your config").servers
    expect("the config no longer has the same servers", sorted(servers), ["files", "mail"])
    tools = ["read", "search", "delete"]
    left = {name: list(filter(entry.offers, tools)) for name, entry in servers.items()}
    expect("mail, restricted to read and search, offers other tools", left["mail"], tools[:2])
    expect("another server lost tools too", left["files"], tools)
    expect("the entry lost its arguments", list(servers["mail"].args), ["--inbox"])


@exercise(hint="Decorate count_words(text: str) with @server.tool().", seconds=90)
async def add_a_server(server: Server) -> None:
    async with await connect(server) as client:
        tool = await offered(client, "count_words")
        require("the tool has no description", tool.description, "a docstring", tool.description)
        result = await called(client, "count_words", text=" two   words\n")
        hint = "Return just the number. split() with no argument copes with any spacing."
        expect("count_words(' two   words\\n') is wrong", text_of(result), "2", hint)
    wanted = call("count_words", text="one for all and all for one")
    got = await _through_a_host(wanted, [], {"words": {"url": f"{server.url}/mcp"}})
    expect("through the host, the count of seven words is wrong", got, "7")


@exercise(hint="Change what `answer` returns, and the card's description.", seconds=90)
async def add_an_agent(agent: Server) -> None:
    chat = AgentChat(agent.url)
    expect("the answer to 'Slow  Food' is wrong", await _words(chat, "Slow  Food"), "#slow #food")
    card = await chat.card()
    described = "tag" in card.description.lower()
    require("the card does not say what it does", described, "hashtags", card.description)
    wanted = call("delegate_task", agent_name=card.name, message="Night Train Home")
    got = await _through_a_host(wanted, [agent.url], {})
    expect("through the host, the answer is wrong", got, "#night #train #home")
