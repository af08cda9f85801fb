"""Real sign-ins at the teaching issuer, against the course's own terminal server and cafe."""

import asyncio
import os
import secrets
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import jwt
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, SubscribeToTaskRequest
from a2a.utils.errors import TaskNotFoundError
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.sse import sse_client

from support.browser import chromium_page
from workbook import WorkbookError, setup
from workbook.base import course
from workbook.checking.agent_trials import result_of, sent, state_of
from workbook.processes import launching
from workbook.signing_in import approve, browser_of
from workbook.trials import text_of

APP = {"client_id": "workbook", "redirect_uri": "http://127.0.0.1/callback"}
TERMINAL = ["servers/mcp_servers/terminal.py", "--transport", "streamable-http"]
CAFE = "servers/a2a_agents/cafe_agent.py"
VERIFIER = secrets.token_urlsafe(48)
each_protocol = pytest.mark.parametrize("protocol", ["mcp", "a2a"])


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    work = tmp_path_factory.mktemp("auth")
    key = ec.generate_private_key(ec.SECP256R1())
    key_file = work / "cafe-1.pem"
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    with patch.dict(os.environ, WORKBOOK_WORK=str(work), WORKBOOK_STANDBY="off"):
        lesson = setup("test")
        issuer = launching.launch_and_wait(
            "servers/auth/authorization_server.py", name="auth_issuer"
        )
        env = {
            "OAUTH_ISSUER": issuer.url,
            "TERMINAL_WORKSPACE": lesson.scratch(),
            "CARD_SIGNING_KEY": key_file,
            "AGENT_DATABASE": f"sqlite:///{work / 'tasks.db'}",
            "STEP_SECONDS": "0",
        }
        with ThreadPoolExecutor() as pool:
            terminal = pool.submit(
                launching.launch_and_wait, *TERMINAL, name="auth_terminal", env=env
            )
            cafe = pool.submit(launching.launch_and_wait, CAFE, name="auth_cafe", env=env).result()
        with httpx.Client(timeout=60) as http:
            yield SimpleNamespace(
                work=work,
                http=http,
                issuer=issuer.url,
                card_key=key.public_key(),
                url={"mcp": f"{terminal.result().url}/mcp", "a2a": cafe.url},
                scope={"mcp": "terminal", "a2a": "tasks"},
            )
    for name in ("auth_issuer", "auth_terminal", "auth_cafe"):
        launching.launched.pop(name).kill()


def authorization_url(system, **changes):
    wish = {
        "response_type": "code",
        "resource": system.url["mcp"],
        "scope": "terminal",
        "code_challenge": create_s256_code_challenge(VERIFIER),
        "code_challenge_method": "S256",
    }
    params = {name: value for name, value in (APP | wish | changes).items() if value}
    return str(httpx.URL(f"{system.issuer}/authorize", params=params))


async def code_for(system, user="ada", seconds=600, **changes):
    return (await approve(authorization_url(system, **changes), user, seconds)).params["code"]


def trade(system, code, verifier=VERIFIER):
    form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    return system.http.post(f"{system.issuer}/token", data=APP | form).json()


async def token_for(system, protocol, **changes):
    wish = {"resource": system.url[protocol], "scope": system.scope[protocol], **changes}
    return trade(system, await code_for(system, **wish))["access_token"]


def knock(system, protocol, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return system.http.post(system.url[protocol], headers=headers, json={})


def claims_of(token):
    return jwt.decode(token, options={"verify_signature": False})


async def customer(system, user, streaming=False):
    headers = {"Authorization": f"Bearer {await token_for(system, 'a2a', user=user)}"}
    http = httpx.AsyncClient(headers=headers, timeout=60)
    return await create_client(system.url["a2a"], ClientConfig(streaming, httpx_client=http))


def browser_auth(system, open_url):
    known = ServerSettings(client=RegisteredClient(issuer=system.issuer, client_id="workbook"))
    by_url = {system.url["mcp"]: known}
    return BrowserAuth("workbook", server_settings=by_url, open_url=open_url)


@each_protocol
async def test_each_bad_token_gets_its_status_and_challenge(system, protocol):
    expired = await token_for(system, protocol, seconds=1)
    good = await token_for(system, protocol)
    header = jwt.get_unverified_header(good)
    other_key = ec.generate_private_key(ec.SECP256R1())
    other_server = system.url["a2a" if protocol == "mcp" else "mcp"]
    invalid = {
        "expired": expired,
        "wrong audience": await token_for(system, protocol, resource=other_server),
        "longer audience": await token_for(system, protocol, resource=system.url[protocol] + "0"),
        "another key": jwt.encode(
            claims_of(good), jwt.Key.load(other_key, "ES256"), headers=header
        ),
        "unsigned": jwt.encode(claims_of(good), None, "none", {"kid": header["kid"]}),
        "shared secret": jwt.encode(
            claims_of(good), jwt.Key.load("x" * 32, "HS256"), headers={"kid": header["kid"]}
        ),
        "not a token": "hello",
    }
    await asyncio.sleep(claims_of(expired)["exp"] - time.time() + 0.05)

    def outcome(token):
        reply = knock(system, protocol, token)
        challenge = reply.headers.get("WWW-Authenticate", "")
        errors = [name for name in ("invalid_token", "insufficient_scope") if name in challenge]
        return reply.status_code, challenge.startswith("Bearer "), errors

    assert outcome(None) == (401, True, [])
    for fault, token in invalid.items():
        assert outcome(token) == (401, True, ["invalid_token"]), fault
    wrong_scope = await token_for(system, protocol, scope="notes")
    assert outcome(wrong_scope) == (403, True, ["insufficient_scope"])
    with_slash = await token_for(system, protocol, resource=system.url[protocol] + "/")
    for token in (good, with_slash):
        assert outcome(token)[0] in (200, 400)  # let in, and then told that {} is no request


json_values = st.recursive(st.none() | st.integers() | st.text(max_size=5), st.lists, max_leaves=3)


@each_protocol
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(header=st.dictionaries(st.sampled_from(["alg", "kid", "crit", "b64"]), json_values))
def test_a_malformed_token_is_a_401_and_no_crash(system, protocol, header):
    encoded = jwt.encode(header, None, "none").split(".")[1]
    assert knock(system, protocol, f"{encoded}.e30.AAAA").status_code == 401


@each_protocol
def test_only_health_and_descriptions_are_public(system, protocol):
    root = system.url[protocol].removesuffix("/mcp")
    described = {"mcp": "oauth-protected-resource/mcp", "a2a": "agent-card.json"}[protocol]
    for path in ("/health", f"/.well-known/{described}"):
        assert system.http.get(root + path).status_code == 200, path
    for path in ("/", "/mcp", "/mcp/", "/sse", "/rest/tasks", "/health/more"):
        assert system.http.get(root + path, follow_redirects=True).status_code in (401, 404), path


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdk_signs_in_from_the_url_and_refreshes(system, mode):
    auth = browser_auth(system, browser_of("ada"))
    async with Client(system.url["mcp"], auth=auth, mode=mode) as client:
        assert text_of(await client.call_tool("run_command", {"command": "echo 1"})) == "1\n"
        first = await auth.for_server(system.url["mcp"]).get_tokens()
        second = await auth.for_server(system.url["mcp"]).refresh()
        assert text_of(await client.call_tool("run_command", {"command": "echo 2"})) == "2\n"
    assert claims_of(second.access_token)["aud"] == system.url["mcp"]
    again = APP | {"grant_type": "refresh_token", "refresh_token": first.refresh_token}
    assert system.http.post(f"{system.issuer}/token", data=again).json()["error"] == "invalid_grant"


async def test_a_code_needs_its_verifier_and_works_once(system):
    assert trade(system, await code_for(system), "x" * 43)["error"] == "invalid_grant"
    code = await code_for(system)
    assert "access_token" in trade(system, code)
    assert trade(system, code)["error"] == "invalid_grant"


@pytest.mark.parametrize(
    ("user", "changes", "error"),
    [
        ("bob", {}, "access_denied"),
        ("", {}, "access_denied"),
        ("ada", {"code_challenge": None}, "invalid_request"),
        ("ada", {"code_challenge_method": "plain"}, "invalid_request"),
        ("ada", {"resource": None}, "invalid_target"),
        ("ada", {"scope": "everything"}, "invalid_scope"),
        ("ada", {"scope": None}, "invalid_scope"),
    ],
)
async def test_the_issuer_gives_no_code(system, user, changes, error):
    answer = (await approve(authorization_url(system, **changes), user)).params
    assert (answer["error"], "code" in answer) == (error, False)


async def test_a_user_gets_only_the_scopes_that_are_his(system):
    token = await token_for(system, "mcp", user="bob", scope="terminal notes")
    assert claims_of(token)["scope"] == "notes"


async def test_the_issuer_refuses_bad_input_and_keeps_text_as_text(system):
    elsewhere = system.http.get(authorization_url(system, redirect_uri="https://app.example/"))
    assert (elsewhere.status_code, "location" in elsewhere.headers) == (400, False)
    with pytest.raises(WorkbookError, match="seconds must be a whole number from 1 to 3600"):
        await code_for(system, seconds=3601)
    page = system.http.get(authorization_url(system, resource="<i>x"), follow_redirects=True).text
    assert "&lt;i&gt;x" in page and "<i>" not in page


async def test_one_user_cannot_touch_anothers_task(system):
    async with (
        await customer(system, "ada") as ada,
        await customer(system, "bob") as bob,
        await customer(system, "bob", streaming=True) as streaming_bob,
    ):
        order, his_own = await sent(ada, "A latte"), await sent(bob, "A tea")
        listed = await bob.list_tasks(ListTasksRequest())
        assert [task.id for task in listed.tasks] == [his_own.id]
        assert not (await bob.list_tasks(ListTasksRequest(context_id=order.context_id))).tasks
        for attempt in (
            lambda: bob.get_task(GetTaskRequest(id=order.id)),
            lambda: bob.cancel_task(CancelTaskRequest(id=order.id)),
            lambda: anext(streaming_bob.subscribe(SubscribeToTaskRequest(id=order.id))),
            lambda: sent(bob, "large", order.id),
            lambda: sent(streaming_bob, "large", order.id),
        ):
            with pytest.raises(TaskNotFoundError):
                await attempt()
        finished = await sent(ada, "small", order.id)
    assert state_of(finished) == "TASK_STATE_COMPLETED"
    assert "One small latte" in result_of(finished)


async def test_the_agent_never_sees_the_token(system):
    os.environ["OAUTH_ISSUER"] = system.issuer
    from agent_guard import Guard

    seen = {}

    async def agent(scope, receive, send):
        seen.update(user=scope["user"].display_name, headers=scope["headers"])

    headers = [(b"authorization", f"Bearer {await token_for(system, 'a2a')}".encode())]
    request = {"type": "http", "method": "POST", "path": "/", "headers": headers}
    await Guard(agent, system.url["a2a"])(request, None, None)
    assert seen == {"user": "ada", "headers": []}


async def test_a_card_that_was_changed_is_rejected(system):
    verify = create_signature_verifier(lambda kid, _: {"cafe-1": system.card_key}[kid], ["ES256"])
    async with httpx.AsyncClient(timeout=60) as http:
        resolver = A2ACardResolver(http, system.url["a2a"])
        cards = [await resolver.get_agent_card(signature_verifier=verify) for _ in range(3)]
    flow = cards[0].security_schemes["oauth"].oauth2_security_scheme.flows.authorization_code
    assert flow.token_url == f"{system.issuer}/token"
    flow.token_url = "https://impostor.example/token"
    cards[1].supported_interfaces[0].url = "https://impostor.example/"
    cards[2].ClearField("security_requirements")
    for card in cards:
        with pytest.raises(InvalidSignaturesError):
            verify(card)


async def test_no_secret_reaches_a_log_the_wire_record_or_the_database(system):
    code = await code_for(system)
    traded = trade(system, code)
    auth = browser_auth(system, browser_of("ada"))
    async with Client(system.url["mcp"], auth=auth) as client:
        await client.list_tools()
    stored = auth.for_server(system.url["mcp"])
    pairs = [await stored.get_tokens(), await stored.refresh()]
    async with await customer(system, "ada") as ada:
        await sent(ada, "A small tea")
    assert knock(system, "a2a", traded["access_token"]).status_code == 401

    files = [path for path in system.work.rglob("*") if path.is_file()]
    assert {".wire", ".log", ".db"} <= {path.suffix for path in files}
    written = b"".join(path.read_bytes() for path in files).decode(errors="replace")
    assert "POST /token" in written and "refresh_token" in written
    hidden = [code, VERIFIER, traded["refresh_token"], *(pair.refresh_token for pair in pairs)]
    for token in (traded["access_token"], *(pair.access_token for pair in pairs)):
        hidden += token.split(".")  # every token shares its first part, so this covers them all
    assert [secret for secret in hidden if secret in written] == []


def test_the_lesson_shows_no_token():
    saved = (course.root() / "notebooks" / "19_auth.ipynb").read_text(encoding="utf-8")
    assert "access_token" in saved and "•••" in saved
    assert "eyJ" not in saved and "PRIVATE KEY" not in saved


@pytest.mark.slow
@pytest.mark.parametrize("program", [TERMINAL, [CAFE]], ids=["mcp", "a2a"])
def test_a_wrong_issuer_stops_the_start(system, lesson, program):
    env = {"OAUTH_ISSUER": f"{system.issuer}/typo", "TERMINAL_WORKSPACE": lesson.scratch()}
    with pytest.raises(WorkbookError, match="OAUTH_ISSUER names no authorization server"):
        launching.launch_and_wait(*program, env=env)


@pytest.mark.slow
async def test_the_older_sse_transport_is_guarded_too(system, lesson):
    program = ["servers/mcp_servers/arithmetic.py", "--transport", "sse"]
    server = launching.launch_and_wait(*program, env={"OAUTH_ISSUER": system.issuer})
    url = f"{server.url}/sse"
    assert system.http.get(url).status_code == 401
    assert system.http.post(f"{server.url}/messages/").status_code == 401
    token = await token_for(system, "mcp", resource=url, scope="arithmetic")
    transport = sse_client(url, headers={"Authorization": f"Bearer {token}"}, timeout=60)
    async with Client(transport) as client:
        assert "2 + 3 = 5" in text_of(await client.call_tool("add", {"a": 2, "b": 3}))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
async def test_a_person_can_sign_in_with_a_real_browser(system):
    pytest.importorskip("playwright", reason="needs: uv sync --group ci")

    def click(url):
        with chromium_page() as page:
            page.goto(url, timeout=120_000)
            page.get_by_role("button", name="I am ada").click(timeout=120_000)
            page.get_by_text("You can close this tab").wait_for(timeout=120_000)

    clicks = []

    async def open_url(url):
        clicks.append(asyncio.ensure_future(asyncio.to_thread(click, url)))
        await asyncio.shield(clicks[0])

    async with Client(system.url["mcp"], auth=browser_auth(system, open_url)) as client:
        assert text_of(await client.call_tool("run_command", {"command": "echo 1"})) == "1\n"
    await clicks[0]


@pytest.mark.parametrize("content", [None, b"not a key"])
def test_a_bad_signing_key_names_its_setting(tmp_path, content):
    from card_signing import sign
    from workbook.checking.agent_trials import CARD

    file = tmp_path / "key.pem"
    if content:
        file.write_bytes(content)
    os.environ["CARD_SIGNING_KEY"] = str(file)
    with pytest.raises(SystemExit, match="CARD_SIGNING_KEY must name a PEM file"):
        sign(CARD)
