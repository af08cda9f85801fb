import json
import os
import socket
import warnings
from contextlib import aclosing
from typing import Literal

import pytest
from google import genai
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

from support.bare_server import entry as bare
from support.gemini_mock import GeminiMock, over_quota, refusal
from support.served_here import served
from workbook import WorkbookError
from workbook.gateway.conversation import from_gemini
from workbook.hosts.config import parse_config
from workbook.hosts.events import Status, Text, ToolCall, ToolResult
from workbook.hosts.servers import ServerPool
from workbook.hosts.tool_chat import ToolChat

pytestmark = pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")
DONE = [{"text": "Done."}]


def calls(**arguments):
    return {"functionCall": {"name": "work", "args": arguments}}


SIGNED = [
    {"functionCall": {"id": "1", "name": "work", "args": {"say": "a"}}, "thoughtSignature": "c2ln"},
    {"functionCall": {"id": "2", "name": "work", "args": {"say": "b"}}},
]


@pytest.fixture
async def pool(tmp_path):
    os.environ.update(WORKBOOK_WORK=str(tmp_path), NO_PROXY="127.0.0.1")
    config = parse_config(json.dumps({"bare": bare("work", "rest")}).encode(), "test")
    async with ServerPool(config) as connected:
        yield connected


async def said(chat, text="Go."):
    return [event async for event in chat.send(text)]


async def calls_so_far(pool):
    return json.loads((await pool.call("work")).text)["methods"].count("tools/call") - 1


def assert_well_formed(contents):
    """What Gemini demands: turns alternate, and every call has its response in the next."""
    assert [turn["role"] for turn in contents] == (["user", "model"] * 20)[: len(contents)]
    for turn, following in zip(contents, contents[1:], strict=False):
        asked = sum("functionCall" in part for part in turn["parts"])
        assert asked == sum("functionResponse" in part for part in following["parts"])


async def test_the_answer_streams_and_a_second_message_starts_no_process(pool):
    with GeminiMock([calls()], [{"text": "All "}, {"text": "done."}], [calls()], DONE) as mock:
        chat = ToolChat(pool, client=mock.client())
        first, second = await said(chat), await said(chat, "Again.")
    assert first[0] == ToolCall("work", {}) and first[2:] == [Text("All "), Text("done.")]
    before, after = json.loads(first[1].text), json.loads(second[1].text)
    assert (after["pid"], after["methods"]) == (before["pid"], [*before["methods"], "tools/call"])
    assert mock.requests[2]["contents"][3]["parts"] == [{"text": "All done."}]


async def test_signatures_go_back_unchanged_even_after_saving(pool):
    thought = {"text": "Hmm.", "thought": True}
    answer = [thought, {"text": "Done."}, {"text": "", "thoughtSignature": "_-8A"}]
    with GeminiMock(SIGNED, answer, DONE) as mock:
        chat, later = ToolChat(pool, client=mock.client()), ToolChat(pool, client=mock.client())
        assert [event for event in await said(chat) if isinstance(event, Text)] == [Text("Done.")]
        later.restore(json.loads(json.dumps(chat.save())))
        await said(later)
    for request in mock.requests[1:]:
        assert request["contents"][1]["parts"] == SIGNED
        assert [part["functionResponse"] for part in request["contents"][2]["parts"]] == [
            {"id": "1", "name": "work", "response": {"output": "a"}},
            {"id": "2", "name": "work", "response": {"output": "b"}},
        ]
    assert mock.requests[2]["contents"][3]["parts"] == answer


@pytest.mark.parametrize(
    "saved",
    [
        None,
        {"format": 2, "history": []},
        {"format": 1},
        {"format": 1, "history": 7},
        {"format": 1, "history": [7]},
        {"format": 1, "history": [{"role": "user", "parts": "x"}]},
    ],
)
def test_a_damaged_conversation_is_refused_and_changes_nothing(saved):
    chat = ToolChat(None, client=genai.Client(api_key="unused"))
    good = {"format": 1, "history": [{"parts": [{"text": "Hello."}], "role": "user"}]}
    chat.restore(good)
    with pytest.raises(WorkbookError, match="saved conversation"):
        chat.restore(saved)
    assert chat.save() == good


async def test_a_rate_limit_is_waited_out_and_no_tool_is_repeated(pool):
    with GeminiMock([calls(say="a")], over_quota("0.05s"), DONE) as mock:
        events = await said(ToolChat(pool, client=mock.client()))
    assert [type(event) for event in events] == [ToolCall, ToolResult, Status, Text]
    assert mock.requests[1] == mock.requests[2]
    assert await calls_so_far(pool) == 1


@pytest.mark.parametrize(
    ("replies", "advice"),
    [
        ([refusal(404, "models/gemini-1.5-flash is not found")], "gemini-1.5-flash is not found"),
        ([refusal(400, "API key not valid.")], "API key not valid"),
        ([over_quota("3600s")], "exceeded your current quota"),
        ([over_quota("0s")] * 4, "exceeded your current quota"),
        ([[{"text": "Half an"}, over_quota("0s")]], "exceeded your current quota"),
        ([[{"text": ""}]], "no answer"),
    ],
)
async def test_a_refusal_gives_its_cause_and_leaves_no_trace(pool, replies, advice):
    with GeminiMock(*replies, DONE) as mock:
        chat = ToolChat(pool, client=mock.client())
        with pytest.raises(WorkbookError, match=advice):
            await said(chat)
        assert await said(chat, "Again.") == [Text("Done.")]
    assert mock.requests[-1]["contents"] == [{"role": "user", "parts": [{"text": "Again."}]}]


async def test_a_model_that_cannot_be_reached(pool):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and not listening
        options = {"base_url": f"http://127.0.0.1:{ours.getsockname()[1]}"}
        with pytest.raises(WorkbookError, match="The model failed: .*Connect"):
            await said(ToolChat(pool, client=genai.Client(api_key="mock", http_options=options)))


async def test_the_turn_limit_keeps_what_was_done(pool):
    with GeminiMock(*[[calls(say="a")]] * 3, DONE) as mock:
        chat = ToolChat(pool, client=mock.client(), max_turns=3)
        with pytest.raises(WorkbookError, match="3 turns, the limit in max_turns"):
            await said(chat)
        await said(chat, "Stop.")
    assert await calls_so_far(pool) == 2
    assert len(mock.requests[-1]["contents"]) == 7
    assert_well_formed(mock.requests[-1]["contents"])


async def test_a_message_abandoned_between_two_calls_leaves_the_history_usable(pool):
    with GeminiMock(SIGNED, DONE) as mock:
        chat = ToolChat(pool, client=mock.client())
        async with aclosing(chat.send("Go.")) as events:
            async for event in events:
                if isinstance(event, ToolResult):
                    break
        await said(chat, "What happened?")
    contents = mock.requests[-1]["contents"]
    assert_well_formed(contents)
    outcomes = [list(part["functionResponse"]["response"]) for part in contents[2]["parts"]]
    assert outcomes == [["output"], ["error"]]


async def adk_agent(mock, toolset):
    from google.adk.agents import LlmAgent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner

    agent = LlmAgent(name="tested", model=Gemini(client=mock.client()), tools=[toolset])
    async with InMemoryRunner(agent) as runner:
        await runner.run_debug("Go.", quiet=True)


async def test_an_adk_agent_shares_the_pool_and_sees_only_the_filtered_tools(pool):
    from workbook.hosts.servers_adk import PoolToolset

    with GeminiMock([calls()], DONE) as mock:
        await adk_agent(mock, PoolToolset(pool, ["work"]))
    assert [tool["name"] for tool in from_gemini(mock.requests[0])["tools"]] == ["work"]
    assert await calls_so_far(pool) == 1  # the same process, and still open


class Room(BaseModel):
    floor: int
    title: str


def hotel():
    server = MCPServer("hotel")

    @server.tool()
    def work(
        say: str,
        title: str = "Dr",
        room: Room | None = None,
        extras: dict[str, int] | None = None,
        size: Literal["small", "large"] = "small",
    ) -> str:
        """Book a room."""
        return f"Booked {say}."

    return server


async def by_google_genai(mock, url):
    async with ServerPool(parse_config(json.dumps({"hotel": {"url": url}}).encode(), "x")) as pool:
        await said(ToolChat(pool, client=mock.client()))


async def by_adk(mock, url):
    from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams

    connection = StreamableHTTPConnectionParams(url=url, timeout=60)
    await adk_agent(mock, McpToolset(connection_params=connection))


async def by_langchain(mock, url):
    from langchain.agents import create_agent
    from langchain_google_genai import ChatGoogleGenerativeAI

    with warnings.catch_warnings(record=True):  # it is in beta
        from langchain.mcp import MCPAdapter

    model = ChatGoogleGenerativeAI(model="gemini-flash-latest", base_url=mock.url, api_key="mock")
    async with MCPAdapter(url) as adapter:
        await create_agent(model, await adapter.list_tools()).ainvoke({"messages": "Go."})


@pytest.mark.parametrize("client", [by_google_genai, by_adk, by_langchain])
async def test_every_field_and_signature_reaches_the_model_from_each_client(client):
    os.environ["NO_PROXY"] = "127.0.0.1"
    with GeminiMock(SIGNED, DONE) as mock:
        async with served(hotel().streamable_http_app()) as url:
            await client(mock, f"{url}/mcp")
    schema = from_gemini(mock.requests[0])["tools"][0]["parameters"]
    fields = schema["properties"]
    assert list(fields) == ["say", "title", "room", "extras", "size"]
    assert schema["required"] == ["say"]
    assert fields["size"]["enum"] == ["small", "large"]
    assert "object" in str(fields["extras"])
    room = schema.get("$defs", {}).get("Room", fields["room"])
    assert list(room["properties"]) == ["floor", "title"]

    _, asked, answered = mock.requests[1]["contents"]
    assert [part.get("thoughtSignature") for part in asked["parts"]] == ["c2ln", None]
    assert ["Booked a." in str(part) for part in answered["parts"]] == [True, False]
    assert "Booked b." in str(answered["parts"][1])
