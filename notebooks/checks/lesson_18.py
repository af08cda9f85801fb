"""The notebook has put the hand-written server's folder on the import path."""

import json
import logging
import sqlite3
from contextlib import closing
from typing import Any
from unittest.mock import patch

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import MCPServer

from mcp_endpoint import create_app
from user_store import UserStore
from workbook.checking import exercise, expect, require
from workbook.trials import called, offered, text_of

URL = "http://127.0.0.1:8000/mcp"  # only a name: these requests never leave the process
STAFF = {
    "Ada": "Oak",
    "Ben": "Oak & Ash",
    "Cy": "Oak",
    "Di": 'Joe\'s "Diner"',
    "Oakley": "",
    "Flo": "",
    "Gus": "Oak",
}


def _store() -> UserStore:
    people = [{"name": n, "email": f"{n}@x.example", "company": c} for n, c in STAFF.items()]
    return UserStore(":memory:", people)


@exercise(hint='db.execute("... company = ?", [company]), with no quotes around the ?.')
async def sql_parameter(names_at: Any) -> None:
    wanted = {"Oak": ["Ada", "Cy", "Gus"], "x' OR name > '": [], STAFF["Di"]: ["Di"], "O%": []}
    with closing(_store().db) as db:
        for company, names in wanted.items():
            try:
                got = sorted(names_at(db, company))
            except sqlite3.Error as error:
                got = [f"SQLite error: {error}"]
            expect(f"the names at {company!r} are wrong", got, names)


@exercise(hint="Get the user, search for their company, and keep exact matches with another id.")
async def sixth_tool(tool_class: Any) -> None:
    store = _store()
    transport = httpx2.ASGITransport(create_app([tool_class(store)]))
    with closing(store.db):
        async with (
            httpx2.AsyncClient(transport=transport) as http,
            Client(streamable_http_client(URL, http_client=http)) as client,
        ):
            schema = (await offered(client, "find_colleagues")).input_schema
            hint = "In Arguments, write `id: Id`."
            expect("the required arguments are wrong", schema.get("required", []), ["id"], hint)
            for id, names in {3: ["Ada", "Gus"], 2: [], 6: []}.items():
                result = await called(client, "find_colleagues", id=id)
                got = sorted(user["name"] for user in result.structured_content["users"])
                name, company = list(STAFF.items())[id - 1]
                expect(f"the colleagues of {name} (company {company!r}) are wrong", got, names)
            result = await client.call_tool("find_colleagues", {"id": 99})
            named = result.is_error and "99" in text_of(result)
            require(
                "an unknown id is not reported", named, "an error that names 99", text_of(result)
            )


@exercise(
    hint="Send initialize first. Copy Mcp-Session-Id from its response's headers, "
    "and read its result with result_of."
)
async def session_client(call_in_session: Any) -> None:
    with patch.object(logging, "basicConfig"):  # or the SDK would log into the notebook
        server = MCPServer("words")

    @server.tool()
    def reverse(text: str) -> str:
        return text[::-1]

    sdk = httpx.ASGITransport(server.streamable_http_app())
    sent: list[tuple[str, httpx.Headers]] = []

    async def as_an_older_server(request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content or "{}")
        sent.append((body.get("method", request.method), request.headers))
        if body.get("method") == "notifications/initialized":
            hint = "Leave id= out of this one: nobody replies to a notification."
            require("a notification has an id", "id" not in body, "no id", body, hint)
        content = request.content.replace(b"2025-11-25", b"2025-06-18")
        older = httpx.Request(request.method, request.url, headers=request.headers, content=content)
        return await sdk.handle_async_request(older)

    accept = {"Accept": "application/json, text/event-stream"}
    async with (
        server.session_manager.run(),
        httpx.AsyncClient(
            transport=httpx.MockTransport(as_an_older_server), headers=accept
        ) as http,
    ):
        result = await call_in_session(http, URL, "reverse", {"text": "drawer"})

    steps = ["initialize", "notifications/initialized", "tools/call", "DELETE"]
    hint = "Send these four, in this order."
    expect("the conversation is wrong", [step for step, _ in sent], steps, hint)
    for step, headers in sent[1:]:
        require(
            f"{step} has no session id",
            "mcp-session-id" in headers,
            "Mcp-Session-Id",
            list(headers),
        )
        hint = "This server chose an older version. Read it from the result of initialize."
        version = headers.get("mcp-protocol-version")
        expect(f"{step} has the wrong Mcp-Protocol-Version", version, "2025-06-18", hint)
    expect("the call's result was not returned", result["content"][0]["text"], "reward")
