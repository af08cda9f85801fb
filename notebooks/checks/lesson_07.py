"""Run as a program, this file is the server that its checks talk to."""

import asyncio
import json
import os
from typing import Any

import httpx
import uvicorn
from mcp.server.mcpserver import MCPServer

from workbook.checking import NotYet, exercise, expect
from workbook.trials import check_server

PATIENCE_SECONDS = 2


@exercise(hint="Take each line apart before you look at it. A value may hold colons of its own.")
async def parsed_event(parse_event: Any) -> None:
    for text, wanted in {
        "event: endpoint\ndata: /inbox?s=1": ("endpoint", "/inbox?s=1"),
        'data: {"time": "12:30"}': ("message", '{"time": "12:30"}'),
        "data: first\ndata: second": ("message", "first\nsecond"),
        "event:tight\ndata:  indented ": ("tight", " indented "),
        ": data: a comment\nid: 7\ndata: kept": ("message", "kept"),
        "data: above\ndata:\ndata: below\nevent: late": ("late", "above\n\nbelow"),
        "eventually: no\ndatabase: no\ndata: yes": ("message", "yes"),
        "data: data: event: twice": ("message", "data: event: twice"),
        ": only a comment": ("message", ""),
    }.items():
        got = parse_event(text)
        pair = tuple(got) if isinstance(got, list) else got
        expect(f"parse_event({text!r}) is wrong", pair, wanted)


def _message(**fields: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", **fields}


async def _exchange(request: Any, message: dict[str, Any], events: list[dict[str, Any]]) -> Any:
    """What `request` returns when the stream carries these events, once the message is posted."""
    endpoint = f"/messages/?session_id={message['id']}"
    stream: asyncio.Queue[str] = asyncio.Queue()
    posts = []

    def accept(post: httpx.Request) -> httpx.Response:
        if post.url.raw_path.decode() == endpoint and json.loads(post.content) == message:
            posts.append(post)
            for event in events:
                stream.put_nowait(json.dumps(event))
        return httpx.Response(202, text="Accepted")

    async def receive() -> str:
        try:
            return await asyncio.wait_for(stream.get(), PATIENCE_SECONDS)
        except TimeoutError:
            if not posts:
                raise NotYet("the message was not posted", "a POST", "none") from None
            raise NotYet("the reply was passed over", repr(events[-1]), "more waiting") from None

    # A real server would not put its messages in the order that the check needs.
    transport = httpx.MockTransport(accept)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        reply = await request(http, endpoint, receive, dict(message))
    expect("the number of times that the message was posted is wrong", len(posts), 1)
    return reply


@exercise(hint="Keep listening. What does your reply have, and lack, that sets it apart?")
async def own_reply(request: Any) -> None:
    news = _message(method="notifications/progress", params={"progressToken": "p", "progress": 1})
    refusal = {"code": -32602, "message": "No such tool"}
    for what, events in {
        "nothing before it": [_message(id=3, result={"said": "method"})],
        "notifications before it": [news, news, news, _message(id=8, result={"said": "tea"})],
        "another reply before it": [_message(id=51, result={}), _message(id=5, result={})],
        "the server's own request before it": [
            _message(id="six", method="ping"),
            _message(id="six", result={"said": "cake"}),
        ],
        "an error in it": [news, _message(id=9, error=refusal), _message(id=0, error=refusal)],
    }.items():
        message = _message(id=events[-1]["id"], method="tools/call", params={"name": "order"})
        reply = await _exchange(request, message, events)
        expect(f"a reply with {what} was not returned", reply, events[-1])


@exercise(hint="The cell above shows how a refusal arrives. What can you try next?", seconds=90)
async def either_transport(tool_names: Any) -> None:
    async with check_server(__file__) as url:
        for kind, path, tools in [
            ("a streamable", "/sse", ["rest", "wake"]),
            ("an SSE", "/mcp", ["count", "reset"]),
        ]:
            expect(f"{kind} server at {path} was not read", await tool_names(url + path), tools)
        try:
            found = await tool_names(f"{url}/nothing")
        except Exception:  # the exercise asks for an error here, of whatever kind
            return
        raise NotYet("a URL with no MCP server did not raise", "an error", repr(found))


if __name__ == "__main__":
    old, new = MCPServer("old"), MCPServer("new")
    for server, names in [(old, ["count", "reset"]), (new, ["rest", "wake"])]:
        for name in names:
            server.add_tool(lambda: "Done.", name=name)

    # Each is at the other's usual path, so that a guess from the URL fails.
    app = new.streamable_http_app(streamable_http_path="/sse")
    app.routes.extend(old.sse_app(sse_path="/mcp").routes)
    uvicorn.run(app, port=int(os.environ["PORT"]))
