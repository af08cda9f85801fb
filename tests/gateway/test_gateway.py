import os
import time
from uuid import uuid4

import httpx
import pytest
from google import genai
from google.genai import errors, types

from support.openai_mock import OpenAIMock
from workbook.base import course
from workbook.gateway.advice import advice_for, first_failure
from workbook.gateway.choice import shared_gateway, use_model

MODEL = "gemini-flash-latest"
PROMPT = "What is 2 plus 3?"


@pytest.fixture(autouse=True)
def empty_course(tmp_path):
    os.environ["WORKBOOK_COURSE"] = str(tmp_path)


@pytest.fixture
def provider():
    with OpenAIMock() as mock:
        os.environ.update(OPENAI_BASE_URL=mock.url, OPENAI_API_KEY="my-own-key")
        choose("openai:mock", record=True)
        yield mock


def choose(model, record=False):
    os.environ.update(WORKBOOK_MODEL=model, WORKBOOK_RECORD="1" if record else "")
    return use_model()


def adder(error=0):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b + error

    return add


def ask(prompt):
    with genai.Client() as client:
        return client.models.generate_content(model=MODEL, contents=prompt)


async def with_genai(tool, stream):
    client = genai.Client()
    chat = client.aio.chats.create(model=MODEL, config={"tools": [tool]})
    if not stream:
        return [(await chat.send_message(PROMPT)).text]
    chunks = [chunk async for chunk in await chat.send_message_stream(PROMPT)]
    return [part.text for chunk in chunks for part in chunk.parts or [] if part.text]


async def with_adk(tool, stream):
    from google.adk.agents import LlmAgent
    from google.adk.agents.run_config import RunConfig, StreamingMode
    from google.adk.runners import InMemoryRunner

    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    runner = InMemoryRunner(LlmAgent(name="adder", model=MODEL, tools=[tool]))
    events = await runner.run_debug(PROMPT, run_config=config, quiet=True)
    wanted = [event for event in events if event.content and bool(event.partial) == stream]
    return [part.text for event in wanted for part in event.content.parts if part.text]


async def with_langchain(tool, stream):
    from langchain.agents import create_agent

    agent, question = create_agent(f"google_genai:{MODEL}", [tool]), {"messages": [PROMPT]}
    if not stream:
        return [(await agent.ainvoke(question))["messages"][-1].text]
    chunks = [chunk async for chunk, _ in agent.astream(question, stream_mode="messages")]
    return [chunk.text for chunk in chunks if chunk.type != "tool" and chunk.text]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("client", [with_genai, with_adk, with_langchain])
async def test_a_tool_loop_is_answered_live_then_replayed_unless_the_tool_is_wrong(
    provider, client, stream
):
    live = await client(adder(), stream)
    assert "".join(live).startswith("I got") and "5" in "".join(live)
    assert (len(live) > 1) == stream
    assert provider.requests[0]["key"] == "Bearer my-own-key"
    assert provider.requests[0]["tools"][0]["function"]["parameters"]["required"] == ["a", "b"]
    *_, called, answered = provider.requests[1]["messages"]
    assert answered["tool_call_id"] == called["tool_calls"][0]["id"]

    choose("replay")
    assert "".join(await client(adder(), stream)) == "".join(live)
    assert len(provider.requests) == 2

    started = time.perf_counter_ns()
    with pytest.raises(Exception, match="No recording answers this") as raised:
        await client(adder(error=1), stream)
    assert "the result of add differs" in advice_for(raised.value)
    assert await first_failure(started) == advice_for(raised.value)


def test_ids_and_ports_may_change_and_are_put_back(provider):
    ask(f"Task {uuid4()} at http://127.0.0.1:50001/a")
    choose("replay")
    again = f"Task {uuid4()} at http://127.0.0.1:41234/a"
    reply = ask(again)
    assert (reply.text, reply.model_version) == (f"I got {again}", "mock (replayed)")
    with pytest.raises(errors.ClientError, match="No recording"):
        ask(again.replace("/a", "/b"))


def test_a_new_prompt_after_the_last_recorded_answer_is_named_as_the_difference(provider):
    reply = ask("Hello")
    choose("replay")
    with pytest.raises(errors.ClientError, match=r"the prompt differs.*asked: +And now\?"):
        ask(["Hello", reply.candidates[0].content, "And now?"])


def test_a_reply_that_breaks_off_is_an_error_and_is_not_recorded(provider):
    provider.ending = None
    with pytest.raises(errors.ClientError, match="broke off"):
        ask("Hello")
    assert not list(course.root().rglob("*.json"))


def test_a_part_that_only_gemini_takes_is_refused_not_dropped(provider):
    with pytest.raises(errors.ClientError, match="Only WORKBOOK_MODEL=gemini"):
        ask(["What is this?", types.Part.from_bytes(data=b"x", mime_type="image/png")])


def test_another_user_of_the_host_cannot_spend_the_key(provider):
    url = f"{shared_gateway().url}/v1beta/models/x:generateContent"
    assert httpx.post(url, json={"contents": []}).status_code == 401
    assert provider.requests == []


def miss(prompt, **config):
    with (
        pytest.raises(errors.ClientError, match="No recording") as raised,
        genai.Client() as client,
    ):
        client.models.generate_content(model=MODEL, contents=prompt, config=config)
    return raised.value.message


def test_a_miss_never_offers_its_own_prompt_or_shows_json(provider):
    def add(a: int, b: int) -> int:
        """Sum two numbers."""

    def negate(a: int) -> int:
        """Change a sign."""

    with genai.Client() as client:
        client.models.generate_content(model=MODEL, contents=PROMPT, config={"tools": [adder()]})
    choose("replay")
    said = {
        "now:      Sum two numbers.": miss(PROMPT, tools=[add]),
        "new: negate": miss(PROMPT, tools=[adder(), negate]),
        "now:      Be rude.": miss(PROMPT, tools=[adder()], system_instruction="Be rude."),
    }
    for wanted, message in said.items():
        assert wanted in message and 'lesson.use("you")' in message
        assert PROMPT not in message and "{" not in message and "yours" not in message
    assert f"Recorded prompts:\n  {PROMPT}" in miss(PROMPT[:-1], tools=[adder()])
