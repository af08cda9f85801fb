"""Run as a program, this file is the server that its checks talk to."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from mcp.server.mcpserver import MCPServer
from starlette.requests import Request
from starlette.responses import Response

from workbook.checking import exercise, expect, require
from workbook.trials import check_server


@asynccontextmanager
async def _served() -> AsyncIterator[httpx.AsyncClient]:
    accept = {"Accept": "application/json, text/event-stream"}
    async with (
        check_server(__file__) as url,
        httpx.AsyncClient(base_url=url, headers=accept, timeout=30) as http,
    ):
        yield http


def _request(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@exercise(hint="If the content-type has text/event-stream, find the data line with no method.")
async def either_reply(reply_in: Any) -> None:
    result = {"jsonrpc": "2.0", "id": 4, "result": {"content": [{"text": "data: a method"}]}}
    error = {"jsonrpc": "2.0", "id": 5, "error": {"code": -32601, "message": "No such method"}}
    news = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"message": "result"}}

    def events(*messages: Any) -> str:
        return "".join(f"event: message\r\ndata: {json.dumps(each)}\r\n\r\n" for each in messages)

    stream = "text/event-stream; charset=utf-8"
    for what, kind, body, wanted in [
        ("plain JSON", "application/json", json.dumps(result), result),
        ("a stream of one event", stream, events(result), result),
        ("a stream with progress", stream, events(news, news, result), result),
        ("a stream with an empty event", stream, "id: 0\ndata: \n\n" + events(result), result),
        ("a stream with an error", stream, ": ping\n\n" + events(news, error), error),
    ]:
        response = httpx.Response(200, headers={"content-type": kind}, content=body)
        try:
            got = reply_in(response)
        except ValueError as fault:
            got = fault
        expect(f"the reply in {what} was not found", got, wanted)


@exercise(hint="On a 404: session.update(await open_session(url)), then post again.", seconds=90)
async def new_session(post: Any) -> None:
    async with _served() as http:
        url = str(http.base_url.join("/mcp"))
        session = {"Mcp-Session-Id": "from-before-a-restart", "MCP-Protocol-Version": "2025-11-25"}
        visit = _request("tools/call", name="visit")
        response = await post(url, visit, session)
        expect("with a forgotten session, the status is wrong", response.status_code, 200)
        require("the tool did not run just once", "visit 1." in response.text, "1", response.text)

        renewed = dict(session)
        known = await http.post(url, json=_request("ping"), headers=renewed)
        require("the caller still holds the old session", known.is_success, "a new id", renewed)
        response = await post(url, visit, session)
        expect("a good session was replaced", session, renewed)
        require("the call was sent twice", "visit 2." in response.text, "2", response.text)

        response = await post(str(http.base_url.join("/broken")), visit, session)
        expect("after a 500, the number of requests is wrong", response.text, "1")


@exercise(hint="Mcp-Method is the method. Mcp-Name is the name or uri, if any.", seconds=90)
async def routing_headers(headers_for: Any) -> None:
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    async with _served() as http:
        for method, subject in [
            ("tools/call", {"name": "visit"}),
            ("prompts/get", {"name": "greeting"}),
            ("resources/read", {"uri": "cafe://hours"}),
            ("tools/list", {}),
        ]:
            message = _request(method, **subject, _meta=meta)
            headers = httpx.Headers(headers_for(message))
            response = await http.post("/mcp", json=message, headers=headers)
            require(f"the server refused {method}", response.is_success, "200", response.text)
            expect(
                f"Mcp-Name is wrong for {method}", headers.get_list("mcp-name"), [*subject.values()]
            )


if __name__ == "__main__":
    server = MCPServer("check")
    counts = {"visits": 0, "failures": 0}

    @server.tool()
    def visit() -> str:
        counts["visits"] += 1
        return f"This is visit {counts['visits']}."

    @server.prompt()
    def greeting() -> str:
        return "Say hello."

    @server.resource("cafe://hours")
    def hours() -> str:
        return "9 to 17"

    async def broken(request: Request) -> Response:
        counts["failures"] += 1
        return Response(str(counts["failures"]), 500)

    server.custom_route("/broken", methods=["POST"])(broken)
    server.run("streamable-http", port=int(os.environ["PORT"]))
