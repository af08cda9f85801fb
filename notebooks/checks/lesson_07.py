"""Run as a program, this file is the server that its checks talk to."""

import json
import os
from typing import Any

import httpx
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from workbook.checking import exercise, expect, require
from workbook.trials import check_server


@exercise(hint='Split each line with line.partition(":"), and remove one space from the value.')
async def parsed_event(parse_event: Any) -> None:
    for text, wanted in {
        "event: endpoint\ndata: /inbox?s=1": ("endpoint", "/inbox?s=1"),
        'data: {"time": "12:30"}': ("message", '{"time": "12:30"}'),
        "data: first\ndata: second": ("message", "first\nsecond"),
        "event:tight\ndata:  indented": ("tight", " indented"),
        ": data: a comment\nid: 7\ndata: kept": ("message", "kept"),
    }.items():
        expect(f"parse_event({text!r}) is wrong", tuple(parse_event(text)), wanted)


@exercise(hint="Call receive() until a message has your id and no method.", seconds=90)
async def own_reply(request: Any) -> None:
    def message(method: str, params: dict[str, Any], **id: Any) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "method": method, "params": params, **id}

    async with (
        check_server(__file__) as url,
        httpx.AsyncClient(base_url=url, timeout=30) as http,
        http.stream("GET", "/mcp") as stream,
    ):
        data = (line[6:] async for line in stream.aiter_lines() if line.startswith("data: "))
        endpoint = await anext(data)
        me = {"name": "check", "version": "1"}
        hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": me}
        await http.post(endpoint, json=message("initialize", hello, id="hello"))
        await anext(data)
        await http.post(endpoint, json=message("notifications/initialized", {}))
        await http.post(endpoint, json=message("ping", {}, id="someone else's"))

        call = {"name": "count", "arguments": {}, "_meta": {"progressToken": "p"}}
        # The server's own ids are not ours to choose, so this request of its is made up here.
        first = [json.dumps(message("ping", {}, id=8))]

        async def receive() -> str:
            return first.pop() if first else await anext(data)

        reply = await request(http, endpoint, receive, message("tools/call", call, id=8))
        require("this message is not a reply", "method" not in reply, "a reply", reply)
        expect("this reply has the wrong id", reply.get("id"), 8)
        expect("the reply is not whole", reply["result"]["content"][0]["text"], "counted")


@exercise(hint="Try the plain URL. After `except* MCPError`, try sse_client(url).", seconds=90)
async def either_transport(tool_names: Any) -> None:
    async with check_server(__file__) as url:
        for kind, path, tool in [("a streamable", "/sse", "rest"), ("an SSE", "/mcp", "count")]:
            expect(f"{kind} server at {path} was not read", await tool_names(url + path), [tool])


if __name__ == "__main__":
    old, new = MCPServer("old"), MCPServer("new")

    @old.tool()
    async def count(context: Context) -> str:
        for number in (1, 2):
            await context.report_progress(number, total=2)
        return "counted"

    @new.tool()
    def rest() -> str:
        return "rested"

    # Each is at the other's usual path, so that a guess from the URL fails.
    app = new.streamable_http_app(streamable_http_path="/sse")
    app.routes.extend(old.sse_app(sse_path="/mcp").routes)
    uvicorn.run(app, port=int(os.environ["PORT"]))
