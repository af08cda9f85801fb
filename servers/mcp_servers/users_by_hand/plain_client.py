"""An MCP client on plain HTTP, for either protocol era. It lists and calls tools."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Self

import httpx

from rpc_models import CAPABILITIES_KEY, SESSION_VERSIONS, STATELESS_VERSION, VERSION_KEY, Json

CLIENT_INFO = {"name": "plain_client", "version": "1.0.0"}


class McpFailure(Exception):
    """The server refused a request, or did not answer it in MCP."""


class PlainClient:
    """Use it as `async with PlainClient(url) as client`. An older `version` opens a session."""

    def __init__(self, url: str, version: str = STATELESS_VERSION, timeout: float = 60) -> None:
        self.url, self.version, self.ids = url, version, count(1)
        self.session: dict[str, str] = {}
        accept = {"Accept": "application/json, text/event-stream"}
        self.http = httpx.AsyncClient(headers=accept, timeout=timeout, trust_env=False)

    async def __aenter__(self) -> Self:
        try:
            if self.version != STATELESS_VERSION:
                await self.initialize()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        if "Mcp-Session-Id" in self.session:
            with suppress(httpx.TransportError):  # a server that has gone has no session to end
                await self.http.delete(self.url, headers=self.session)
        await self.http.aclose()

    async def list_tools(self) -> list[Json]:
        page = await self.request("tools/list", {})
        tools: list[Json] = page["tools"]
        while cursor := page.get("nextCursor"):
            page = await self.request("tools/list", {"cursor": cursor})
            tools += page["tools"]
        return tools

    async def call_tool(self, name: str, arguments: Json) -> Json:
        return await self.request("tools/call", {"name": name, "arguments": arguments})

    async def initialize(self) -> None:
        self.session = {}
        hello = {"protocolVersion": self.version, "capabilities": {}, "clientInfo": CLIENT_INFO}
        id = next(self.ids)
        response = await self.post({"id": id, "method": "initialize", "params": hello})
        if session_id := response.headers.get("mcp-session-id"):
            self.session["Mcp-Session-Id"] = session_id
        agreed = result_of(response, id)["protocolVersion"]
        if agreed not in SESSION_VERSIONS:
            raise McpFailure(f"The server offers {agreed}, which this client does not speak.")
        self.session["Mcp-Protocol-Version"] = agreed
        await self.post({"method": "notifications/initialized"})

    async def request(self, method: str, params: Json) -> Json:
        headers, id = {}, next(self.ids)
        if self.version == STATELESS_VERSION:
            params = params | {"_meta": {VERSION_KEY: self.version, CAPABILITIES_KEY: {}}}
            headers = {"Mcp-Protocol-Version": self.version, "Mcp-Method": method}
            headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        message = {"id": id, "method": method, "params": params}
        response = await self.post(message, **headers)
        if response.status_code == 404 and "Mcp-Session-Id" in self.session:
            await self.initialize()  # the session has ended, and the request did not run
            response = await self.post(message)
        return result_of(response, id)

    async def post(self, message: Json, **headers: str) -> httpx.Response:
        body = {"jsonrpc": "2.0", **message}
        return await self.http.post(self.url, json=body, headers=self.session | headers)


def result_of(response: httpx.Response, id: int) -> Json:
    """A stream may hold notifications too, so look for the message that answers `id`."""
    is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
    for text in events(response.text) if is_stream else [response.text]:
        with suppress(ValueError):
            match json.loads(text):
                case {"error": {"code": code, "message": message}}:
                    raise McpFailure(f"{message} (HTTP {response.status_code}, code {code})")
                case {"id": answered, "result": dict(result)} if answered == id:
                    if result.get("resultType", "complete") != "complete":
                        raise McpFailure("The server asks for input. This client gives none.")
                    return result
    raise McpFailure(f"HTTP {response.status_code} with no MCP reply: {response.text[:200]!r}")


def events(stream: str) -> Iterator[str]:
    """The data of each server-sent event. Not `splitlines`, which also splits inside JSON text."""
    for event in re.sub(r"\r\n?", "\n", stream).split("\n\n")[:-1]:
        if data := "\n".join(re.findall(r"^data: ?(.*)", event, re.MULTILINE)):
            yield data
