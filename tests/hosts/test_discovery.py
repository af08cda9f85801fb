"""Registries, cards and replies, against a small HTTP server that plays badly behaved agents."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from a2a.types import StreamResponse
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st

from support.staged_agents import SILENT, events_of, staged, words
from workbook.errors import WorkbookError
from workbook.hosts.agent_chat import AgentChat
from workbook.hosts.agent_replies import Reply, Thread
from workbook.hosts.delegation import Team
from workbook.hosts.discovery import CARD_PATH, Unreachable, base_url, discover, read_registry
from workbook.hosts.events import Artifact, Status, Text


@pytest.fixture
async def stage():
    async with staged() as stage:
        yield stage


@pytest.fixture
def stopped():
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def status(state, text=None):
    said = {"message": {"parts": [{"text": text}]}} if text else {}
    return {"state": f"TASK_STATE_{state}", **said}


def update(state, text=None):
    return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": status(state, text)}}


def artifact(text, id="a"):
    return {"artifactId": id, "parts": [{"text": text}]}


def chunk(text, append=False):
    return {"artifactUpdate": {"taskId": "t", "artifact": artifact(text), "append": append}}


def task(state, *artifacts, said=None):
    fields = {"status": status(state, said), "artifacts": list(artifacts)}
    return {"task": {"id": "t", "contextId": "c", **fields}}


def read(thread, *responses):
    reply = Reply(thread)
    events = [e for each in responses for e in reply.read(ParseDict(each, StreamResponse()))]
    return [*events, reply.finish()]


@pytest.mark.parametrize(
    ("pasted", "url"),
    [
        (" http://localhost:9/ ", "http://localhost:9"),
        ("127.0.0.1:9", "http://127.0.0.1:9"),
        ("[::1]:9", "http://[::1]:9"),
        ("agents.example/time/", "https://agents.example/time"),
        ("https://a.example/x/.well-known/agent-card.json?x=1#top", "https://a.example/x"),
        ("HTTP://A.example/.well-known/agent.json", "http://a.example"),
    ],
)
def test_urls_as_people_paste_them(pasted, url):
    assert base_url(pasted) == url


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.sampled_from(["http://", "a", ":", "/", "[", "]", "@", "9", "xn--", "."])
        | st.text(max_size=2)
    )
)
def test_any_entry_is_a_url_or_is_refused(pieces):
    with suppress(Unreachable):
        url = base_url("".join(pieces))
        assert url.startswith(("http://", "https://")) and base_url(url) == url


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("", "is empty"),
        ('["a" "b"]', "line 1, column 6"),
        ('{"agents": []}', "does not hold a list"),
        ('["a", {"url": "b"}]', "Entry 2"),
        (json.dumps(["a"] * 201), "limit is 200"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_registry_names_its_fault(tmp_path, content, cause):
    path = tmp_path / "registry.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(WorkbookError, match=cause):
        read_registry(path)


def test_a_registry_may_have_comments_and_repeats(tmp_path):
    (tmp_path / "r.json").write_text('[\n"a", // mine\n" a",\n"b",\n]', encoding="utf-8-sig")
    assert read_registry(tmp_path / "r.json") == ["a", "b"]


async def test_each_bad_card_is_named_and_the_rest_work(stage, stopped):
    def page(name, status, body, path=CARD_PATH):
        stage.pages[f"/{name}{path}"] = status, body
        return f"{stage.url}/{name}"

    old = {"name": "old", "url": stage.url, "protocolVersion": "0.2.5"}
    grpc = [{"url": stage.url, "protocolBinding": "GRPC", "protocolVersion": "1.0"}]
    causes = {
        stopped: "cannot be reached",
        f"{stage.url}/nobody": "HTTP 404",
        page("locked", 401, ""): "HTTP 401",
        page("site", 200, "<h1>Hello</h1>"): "is not JSON",
        page("list", 200, "[]"): "not a valid card",
        page("bare", 200, "{}"): "needs a name",
        page("huge", 200, " " * 1_000_001): "1,000,000 bytes",
        page("old", 200, json.dumps(old)): "offers only JSONRPC 0.2.5",
        page("older", 200, "{}", "/.well-known/agent.json"): "predates A2A 0.3",
        stage.add("typed", skills=7): "not a valid card",
        stage.add("grpc", supportedInterfaces=grpc): "offers only GRPC",
        stage.add("lost", supportedInterfaces=[{"protocolBinding": "JSONRPC"}]): "not an http",
    }
    legacy = page("v03", 200, json.dumps(old | {"name": "v03", "protocolVersion": "0.3.0"}))
    good = [stage.add("good"), stage.add("other"), legacy]
    roster = await discover([*causes, *good])
    assert list(roster.cards) == ["good", "other", "v03"]
    for failure, (url, cause) in zip(roster.unreachable, causes.items(), strict=True):
        assert failure.url == url + CARD_PATH and cause in failure.cause


async def test_two_agents_of_one_name_are_both_kept(stage):
    first, second = stage.add("a"), stage.add("b")
    _, card = stage.pages[f"/b{CARD_PATH}"]
    stage.pages[f"/b{CARD_PATH}"] = 200, json.dumps(json.loads(card) | {"name": "a"})
    assert list((await discover([first, first + "/", second])).cards) == ["a", "a_2"]


async def test_a_password_is_not_shown(stopped):
    [failure] = (await discover([stopped.replace("//", "//ada:hunter2@")])).unreachable
    assert "hunter2" not in str(failure)


async def test_ten_silent_agents_in_a_hundred_are_waited_for_together(stage):
    os.environ["WORKBOOK_CARD_TIMEOUT"] = "5"
    urls = [stage.add(f"agent{number}") for number in range(100)]
    stage.pages |= {f"/agent{number}{CARD_PATH}": SILENT for number in range(0, 100, 10)}
    roster = await discover(urls)
    assert len(roster.cards) == 90 and stage.most_held == 10
    assert ["WORKBOOK_CARD_TIMEOUT" in each.cause for each in roster.unreachable] == [True] * 10


async def test_loopback_never_uses_a_proxy(stage):
    async with staged() as proxy:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            os.environ[name] = os.environ[name.upper()] = proxy.url
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ""
        url = stage.add("near", task("COMPLETED", artifact("Hi")))
        assert words(await events_of(AgentChat(url.replace("127.0.0.1", "localhost")))) == "Hi"
        assert proxy.requests == []
        await discover(["http://far.test"])
        assert proxy.requests[0]["path"] == f"http://far.test{CARD_PATH}"


async def test_an_agent_may_be_slower_than_the_sdks_default_timeout(stage):
    url = stage.add("slow", task("WORKING"), 6.5, chunk("Done"), update("COMPLETED"))
    assert words(await events_of(AgentChat(url))) == "Done"


async def test_a_silent_agent_names_the_setting_and_its_task_is_canceled(stage):
    os.environ["WORKBOOK_AGENT_TIMEOUT"] = "1"
    with pytest.raises(WorkbookError, match=r"mute at .* 1 s.*WORKBOOK_AGENT_TIMEOUT"):
        await events_of(AgentChat(stage.add("mute", task("WORKING"), SILENT)))
    assert (stage.requests[-1]["method"], stage.requests[-1]["params"]) == (
        "CancelTask",
        {"id": "t"},
    )


async def test_a_chunk_arrives_early_and_leaving_cancels_the_task(stage):
    events = AgentChat(stage.add("long", task("SUBMITTED"), chunk("First"), SILENT)).send("Go")
    assert await anext(events) == Text("First")
    await events.aclose()
    assert stage.requests[-1]["method"] == "CancelTask"


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ([task("WORKING")], "still working"),
        ([], "stopped answering"),
        ([update("FAILED", "No beans.")], "bad failed: No beans."),
        ([update("REJECTED")], "rejected"),
        ([{"task": 7}], "gave an error"),
        ((200, "<html>"), "gave an error"),
        ((403, ""), "HTTP 403"),
    ],
)
async def test_a_bad_reply_is_an_error_that_names_the_agent(stage, page, cause):
    chat = AgentChat(stage.add("bad"))
    stage.pages["/bad"] = page
    with pytest.raises(WorkbookError, match=cause) as caught:
        await events_of(chat)
    assert str(caught.value).startswith("bad ") and not chat.thread.task_id


async def test_a_saved_chat_answers_in_the_same_task_even_after_an_outage(stage):
    url = stage.add("asker", update("INPUT_REQUIRED", "Which?"), SILENT)
    chat = AgentChat(url, {"Authorization": "Bearer secret"})
    assert await events_of(chat) == [Status("input-required", "Which?")]
    assert [each["headers"]["authorization"] for each in stage.requests] == ["Bearer secret"] * 2
    saved = json.dumps(chat.save())
    assert "secret" not in saved

    chat = AgentChat(url, saved=json.loads(saved))
    stage.pages["/asker"] = 503, ""
    with pytest.raises(WorkbookError, match="503"):
        await events_of(chat)
    stage.pages["/asker"] = [task("INPUT_REQUIRED", said="Which?"), update("COMPLETED", "Ok")]
    assert await events_of(chat) == [Text("Ok"), Status("completed")]
    await events_of(chat)
    sent = [each["params"]["message"] for each in stage.requests[-2:]]
    assert [(each["contextId"], each.get("taskId")) for each in sent] == [("c", "t"), ("c", None)]


@pytest.mark.parametrize("saved", [{}, {"format": 2}, {"format": 1, "task_id": 3}, []])
def test_a_damaged_saved_chat_is_refused(saved):
    with pytest.raises(WorkbookError, match="saved conversation"):
        AgentChat("http://unused.test", saved=saved)


@pytest.mark.parametrize(
    "responses",
    [
        [chunk("ha"), chunk("ha", append=True), chunk("!", append=True), update("COMPLETED")],
        [chunk("ha"), chunk("ha", append=True), chunk("haha!"), update("COMPLETED", "haha!")],
        [chunk("haha!"), task("COMPLETED", artifact("haha!"))],
        [update("WORKING", "haha!"), update("COMPLETED", "haha!")],
        [{"message": {"parts": [{"text": "haha!"}]}}],
    ],
)
def test_text_appears_exactly_once(responses):
    assert words(read(Thread(), *responses)) == "haha!"


def test_artifacts_from_before_a_question_are_not_repeated():
    thread, post = Thread(), {"artifactId": "p", "name": "post", "parts": [{"data": {"a": "b"}}]}
    first = read(thread, task("INPUT_REQUIRED", artifact("Draft"), post, said="More?"))
    assert first == [Text("Draft"), Artifact("post", {"a": "b"}), Status("input-required", "More?")]
    second = read(thread, task("COMPLETED", artifact("Draft"), post, artifact("Final", "b")))
    assert second == [Text("Final"), Status("completed")]


async def test_a_team_follows_its_registry(stage, tmp_path):
    registry = tmp_path / "registry.json"
    registry.write_text(json.dumps([stage.add("me"), stage.add("a"), stage.add("b")]))
    team = Team(registry, "me")
    await asyncio.gather(team.refresh(), team.refresh())
    assert list(team.connectors) == ["a", "b"] and len(stage.requests) == 3

    registry.write_text(json.dumps([stage.add("b"), stage.add("c")]))
    del stage.pages[f"/b{CARD_PATH}"]
    await team.refresh(everyone=True)
    assert (list(team.connectors), team.online) == (["b", "c"], ["c"])
    with pytest.raises(WorkbookError, match=r"no agent 'a'. The agents are: b, c.\n.*/b/.* 404"):
        team.delegate("a", "Hello", Thread())


async def test_workbook_agents_lists_both_kinds(stage, stopped, tmp_path):
    url = stage.add("clock", description="[bold]Ticks\x1b[2J")
    (tmp_path / "r.json").write_text(json.dumps([url, stopped]))
    command = [sys.executable, "-m", "workbook", "agents", tmp_path / "r.json"]
    os.environ.update(COLUMNS="200", NO_COLOR="1")
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert done.returncode == 1 and url in done.stdout and "[bold]Ticks\\x1b" in done.stdout
    assert f"Unreachable: {stopped}{CARD_PATH} cannot be reached" in done.stdout
