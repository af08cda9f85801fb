"""What a client meets when it reaches one of the course's MCP servers over HTTP."""

import asyncio
import os
import sys
from unittest.mock import patch

import httpx2
import pytest
from hypothesis import given, settings, strategies
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.testclient import TestClient

import arithmetic
import serving
from workbook import connect, launch, stdio
from workbook.errors import describe
from workbook.processes import launching

TOKEN = "correct-horse-battery-staple"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
BOTH = {"Accept": "application/json, text/event-stream"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
each_era = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture(scope="module")
def served():
    """Two real servers: add and subtract behind a token, and the echo server on SSE."""
    with patch.dict(os.environ, WORKBOOK_STANDBY="off", WORKBOOK_GUARD="off"):  # only their own
        guarded = launching.launch_and_wait(
            "servers/mcp_servers/arithmetic.py",
            *["add", "subtract", "--transport", "streamable-http"],
            name="guarded",
            env={"MCP_TOKEN": TOKEN},
            watch=False,
        )
        old = launching.launch_and_wait(
            "servers/mcp_servers/echo.py", "--transport", "sse", name="old", watch=False
        )
    yield {"guarded": guarded.url, "sse": old.url}
    for server in (guarded, old):
        launching.launched.pop(server.name).kill()


def in_process(**options):
    return TestClient(serving.http_app(arithmetic.build(), **options), "http://127.0.0.1")


async def tool_names(url, headers=BEARER, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        return [tool.name for tool in (await client.list_tools()).tools]


async def failure(attempt):
    with pytest.raises((ExceptionGroup, MCPError)) as caught:
        await attempt
    return describe(caught.value)


@each_era
@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
async def test_the_named_operations_are_served_with_or_without_a_slash(served, mode, path):
    assert await tool_names(served["guarded"] + path, mode=mode) == ["add", "subtract"]


@each_era
async def test_an_sse_url_given_to_a_streamable_client_names_the_mismatch(served, mode):
    assert "older HTTP+SSE" in await failure(tool_names(served["sse"] + "/sse", mode=mode))
    async with Client(sse_client(served["sse"] + "/sse"), mode=mode) as client:
        assert (await client.call_tool("echo", {"text": "é"})).content[0].text == "é"


async def test_a_wrong_path_names_the_right_one(served):
    assert "streamable HTTP at /mcp" in await failure(tool_names(served["guarded"]))


@each_era
async def test_a_client_is_told_of_a_foreign_host_or_a_missing_token(served, mode):
    url = served["guarded"] + "/mcp"
    foreign = await failure(tool_names(url, BEARER | {"Host": "other.example"}, mode))
    assert "Invalid Host header" in foreign and "ALLOWED_HOSTS" in foreign
    assert "MCP_TOKEN" in await failure(tool_names(url, {}, mode))


def test_a_wrong_accept_and_a_missing_or_unknown_session_are_named():
    with in_process() as http:
        for headers, status, words in [
            ({"Accept": "text/html"}, 406, "text/event-stream"),
            (BOTH, 400, "session"),
            (BOTH | {"Mcp-Session-Id": "forgotten"}, 404, "session"),
        ]:
            reply = http.post("/mcp", json=LIST, headers=headers)
            assert reply.status_code == status
            assert words in reply.json()["error"]["message"].lower()


def test_a_stateless_server_needs_no_session():
    with in_process(stateless=True) as http:
        reply = http.post("/mcp", json=LIST, headers=BOTH)
    assert "multiply" in reply.text and "mcp-session-id" not in reply.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (BEARER, 200),
        ({"Authorization": f"bearer {TOKEN}"}, 200),
        (BEARER | {"Host": "mcp.example"}, 200),
        (BEARER | {"Host": "two.example:8443", "Origin": "https://two.example:8443"}, 200),
        ({}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": TOKEN}, 401),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": "Bearer clé".encode()}, 401),
        (BEARER | {"Host": "mcp.example.other.example"}, 421),
        (BEARER | {"Origin": "https://other.example"}, 403),
    ],
)
def test_token_host_and_origin(headers, status):
    os.environ.update(MCP_TOKEN=TOKEN + "\n", ALLOWED_HOSTS="mcp.example, two.example")
    with in_process(stateless=True) as http:
        assert http.post("/mcp", json=LIST, headers=BOTH | headers).status_code == status


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(strategies.sampled_from([b"", b"Bearer ", f"Bearer {TOKEN}".encode()]), strategies.binary())
def test_no_other_header_is_admitted_or_raises(start, rest):
    request = Request({"type": "http", "headers": [(b"authorization", start + rest)]})
    assert serving.carries_token(request, TOKEN) == (start + rest == f"Bearer {TOKEN}".encode())


@pytest.mark.parametrize("transport", ["sse", "streamable-http"])
def test_only_the_health_check_is_open(transport):
    os.environ["MCP_TOKEN"] = TOKEN
    with in_process(transport=transport) as http:
        assert http.get("/health", headers={"Host": "probe.example"}).text == "ok"
        for path in ("/sse", "/mcp", "/messages/", "/health/more"):
            assert http.get(path).status_code == 401


def test_extra_middleware_wraps_the_app():
    with in_process(middleware=[Middleware(GZipMiddleware, minimum_size=1)]) as http:
        assert http.get("/health").headers["content-encoding"] == "gzip"


@pytest.fixture
def listen():
    """Stands in for uvicorn, so that no test here can listen beyond loopback."""
    with patch("uvicorn.run") as run:
        yield run


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"HOST": "0.0.0.0"}, "Refusing to serve on 0.0.0.0"),
        ({"HOST": "::"}, "Refusing to serve"),
        ({"HOST": ""}, "Refusing to serve"),
        ({"HOST": "0.0.0.0", "MCP_TOKEN": ""}, "16 characters"),
        ({"MCP_TOKEN": "short"}, "16 characters"),
        ({"MCP_TOKEN": TOKEN, "OAUTH_ISSUER": "unused"}, "Unset MCP_TOKEN"),
        ({"OAUTH_ISSUER": "unused"}, "oauth_options"),
        ({"PORT": "eighty"}, "PORT must be"),
        ({"PORT": "70000"}, "PORT must be"),
        ({"ALLOWED_HOSTS": "https://mcp.example"}, "must be host names"),
        ({"ALLOWED_HOSTS": "*"}, "must be host names"),
    ],
)
def test_unsafe_or_malformed_settings_are_refused(listen, variables, words):
    os.environ.update(variables)
    with pytest.raises(SystemExit, match=words):
        serving.serve(arithmetic.build(), "streamable-http")
    listen.assert_not_called()


def test_the_audience_follows_the_transport_and_stdio_reads_no_http_setting():
    os.environ.update(OAUTH_ISSUER="https://issuer.example", PORT="9")
    with patch("oauth_guard.keys_url", return_value="https://issuer.example/keys"):
        auth = serving.oauth_options("mine", "sse")["auth"]
    assert str(auth.resource_server_url) == "http://127.0.0.1:9/sse"
    os.environ["PORT"] = "eighty"
    assert serving.oauth_options("mine", "stdio") == {}


def test_the_default_is_loopback_and_a_token_allows_more(listen):
    serving.serve(arithmetic.build(), "streamable-http")
    assert listen.call_args.kwargs["host"] == "127.0.0.1"
    os.environ.update(HOST="0.0.0.0", PORT="8080", MCP_TOKEN=TOKEN)
    serving.serve(arithmetic.build(), "streamable-http")
    assert (listen.call_args.kwargs["host"], listen.call_args.kwargs["port"]) == ("0.0.0.0", 8080)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
async def test_sigterm_lets_calls_of_both_eras_finish(lesson):
    folder = lesson.scratch()
    server = await launch(
        "servers/mcp_servers/terminal.py",
        *["--transport", "streamable-http", "--stateless"],
        env={"TERMINAL_WORKSPACE": folder, "TERMINAL_TIMEOUT": "60"},
    )

    async def slow_call(mode):
        async with await connect(server, mode=mode) as client:
            await client.list_tools()
            command = f"touch {mode}; until [ -e go ]; do sleep 0.1; done; echo finished"
            return (await client.call_tool("run_command", {"command": command})).content[0].text

    async with asyncio.timeout(90):
        calls = asyncio.gather(slow_call("auto"), slow_call("legacy"))
        while len(list(folder.iterdir())) < 2:
            await asyncio.sleep(0.05)
        stopping = asyncio.create_task(server.stop())
        while "Shutting down" not in server.log:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.7)  # sse-starlette looks for a shutdown twice a second
        (folder / "go").touch()
        assert await calls == ["finished\n"] * 2
        await stopping
    assert "Finished server process" in server.log


@pytest.mark.parametrize(
    ("tool", "a", "b", "result", "expression"),
    [
        ("add", 32, 2, 34, "32 + 2 = 34"),
        ("subtract", 2, 32, -30, "2 - 32 = -30"),
        ("multiply", 1234567, 1000, 1234567000, "1234567 * 1000 = 1234567000"),
        ("divide", "1", 8, 0.125, "1 / 8 = 0.125"),
    ],
)
async def test_arithmetic_gives_a_result_and_an_expression(tool, a, b, result, expression):
    async with Client(arithmetic.build()) as client:
        reply = await client.call_tool(tool, {"a": a, "b": b})
    assert reply.structured_content == {"result": result, "expression": expression}


@pytest.mark.parametrize(
    ("tool", "a", "b", "words"),
    [
        ("divide", 1, 0, "divide by zero"),
        ("multiply", 1e308, 10, "too large"),
        ("add", "nan", 1, "finite"),
        ("add", "two", 1, "valid number"),
    ],
)
async def test_arithmetic_says_why_it_cannot(tool, a, b, words):
    async with Client(arithmetic.build()) as client:
        reply = await client.call_tool(tool, {"a": a, "b": b})
    assert reply.is_error and words in reply.content[0].text


async def test_the_bridge_carries_an_older_hosts_calls_and_the_token(served):
    url = served["guarded"] + "/mcp"
    recipe = stdio("servers/mcp_servers/bridge.py", url, env={"MCP_TOKEN": TOKEN})
    async with await connect(recipe, mode="legacy", timeout=90) as client:
        assert (await client.call_tool("add", {"a": 1, "b": 2})).structured_content["result"] == 3


async def test_the_bridge_reports_a_refusal_instead_of_no_tools(served):
    recipe = stdio("servers/mcp_servers/bridge.py", served["guarded"] + "/mcp")
    async with await connect(recipe, timeout=90) as client:
        assert "MCP_TOKEN" in await failure(client.list_tools())
