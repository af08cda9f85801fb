"""Lesson 16's agent, on a scripted model, with each official client."""

import json
import subprocess
from pathlib import Path

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_message_text, get_stream_response_text
from a2a.types import GetTaskRequest
from uv import find_uv_bin

from support.node_scripts import run_node
from workbook import launch
from workbook.checking.agent_trials import request, sent, state_of
from workbook.gateway.scripted import ScriptedModel, call

QUESTION = "12-hour or 24-hour time?"
ANSWER = "It is 18:30 in Asia/Tokyo."
REPLIES = {
    "Guess": {"text": "It is about 11:11."},
    "Atlantis": call("read_clock", zone="../Atlantis"),
    "Tomorrow": call("read_clock", wait_seconds=86400),
    "Nonsense": call("read_clock", wait_seconds="soon"),
}


@pytest.fixture
async def clock(lesson):
    def reply(conversation):
        asked = conversation["turns"][0]["parts"][0]["text"]
        return [REPLIES.get(asked, call("read_clock", zone="Asia/Tokyo"))]

    with ScriptedModel(reply) as model:
        yield await launch(
            "servers/a2a_agents/langgraph_agent.py", env=model.variables(), timeout=180
        )


async def test_the_python_client_on_each_interface_and_a_model_that_misbehaves(clock):
    async with httpx.AsyncClient(timeout=120) as http:
        for index, binding in enumerate(["JSONRPC", "HTTP+JSON", "JSONRPC"]):
            card = await A2ACardResolver(http, clock.url).get_agent_card()
            del card.supported_interfaces[:index]
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=[binding])
            client = await create_client(card, config)

            events = [event async for event in client.send_message(request("Tokyo?"))]
            task_id = events[0].task.id
            for unclear in ("whichever", "12 or 24"):
                events += [event async for event in client.send_message(request(unclear, task_id))]
            events += [event async for event in client.send_message(request("24h", task_id))]
            said = [text for text in map(get_stream_response_text, events) if text]
            assert said == ["Reading the question.", *[QUESTION] * 3, "Reading the clock.", ANSWER]
            task = await client.get_task(GetTaskRequest(id=task_id))
            assert state_of(task) == "TASK_STATE_COMPLETED"

        client = await create_client(clock.url, ClientConfig(streaming=False, httpx_client=http))
        for question in [*REPLIES, " "]:
            task = await sent(client, question)
            assert state_of(task) == "TASK_STATE_REJECTED", question
            assert get_message_text(task.status.message) and "11:11" not in str(task)


@pytest.mark.slow
async def test_the_javascript_client_streams_and_answers(clock):
    for binding, streams in run_node("ask_clock.mjs", clock.url).items():
        first, second = streams
        assert first[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_INPUT_REQUIRED", binding
        assert first[-1]["statusUpdate"]["status"]["message"]["parts"] == [{"text": QUESTION}]
        assert second[-2]["artifactUpdate"]["artifact"]["parts"][0] == {"text": ANSWER}
        assert second[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
        assert second[-1]["statusUpdate"]["taskId"] == first[0]["task"]["id"]


@pytest.mark.slow
async def test_the_real_0_3_package_streams_and_answers(clock):
    script = Path(__file__).parents[2] / "support" / "a2a_0_3_client.py"
    command = [find_uv_bin(), "run", "--quiet", "--script", script, clock.url]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "version": "0.3",
        "states": ["input-required", "completed"],
        "answer": ANSWER,
    }
