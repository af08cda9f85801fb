"""A lasting connection to one server of a config, over whichever transport it uses."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult, Tool

from workbook.base import course
from workbook.base.holding import Held, Reopening, hold
from workbook.base.proxies import for_child, is_loopback
from workbook.base.secrets import known_secrets
from workbook.base.stdio_tap import Tap
from workbook.errors import WorkbookError, describe, first_cause
from workbook.hosts.config.entries import ServerEntry, Transport
lazy from workbook.base.secrets.masking import mask

REFRESH_SECONDS = 2.0
MOST_TOOLS = 10_000
LARGEST_EVENT = 20_000_000  # the SDK's 1 MB is less than a list of a thousand tools can take
WRONG_ENDPOINT = (400, 404, 405)  # the specification's cue to try the older transport


class Limit(NamedTuple):
    seconds: float
    set_by: str

    def __str__(self) -> str:
        return f"no answer in {self.seconds:g} s, the limit in {self.set_by}."


class ServerLink:
    """Connects on `open`, and again on the call after the one that found its server gone."""

    def __init__(
        self,
        entry: ServerEntry,
        connect_limit: Limit,
        tool_limit: Limit,
        tap: Tap | None,
        log_file: Callable[[str], Path],
    ) -> None:
        self.entry = entry
        self.transport: Transport = entry.transport or "streamable-http"
        self.tools: list[Tool] = []
        self.failure: str | None = None
        self._connect_limit, self._tool_limit = connect_limit, tool_limit
        self._tap, self._log_file = tap, log_file
        self._client = Reopening[Client]()
        self._status = 0
        self._was_silent = False
        known_secrets.remember(entry.headers | entry.env)

    async def open(self) -> Held[Client] | None:
        """The connection, or None with the cause in `failure`."""
        try:
            held = await self._client.open(self._connect)
        except Exception as error:
            self.failure = self._explain(error)
            self._was_silent = isinstance(first_cause(error), TimeoutError)
            return None
        self.failure, self._was_silent = None, False
        return held

    async def refresh(self) -> None:
        """List an HTTP server's tools again. One that is down or slow keeps those that it had."""
        if self.transport == "stdio" or self._client.lock.locked() or self._was_silent:
            return
        with suppress(Exception):  # the next call reports it
            async with asyncio.timeout(REFRESH_SECONDS):
                if (held := self._client.held) and held.open:
                    with suppress(ConnectionClosedError, SessionNotFoundError):
                        self.tools = await _all_tools(held.value)
                        return
                    await held.close()
                self._was_silent = True  # unless `open` ends in time, and says otherwise
                await self.open()

    async def close(self) -> None:
        await self._client.close()

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        try:
            try:
                return await self._call(tool, arguments)
            except SessionNotFoundError:  # a restarted server refused it unread: safe to repeat
                return await self._call(tool, arguments)
        except TimeoutError:
            cause = str(self._tool_limit)
        except ConnectionClosedError:
            cause = "the connection was lost. The next call will try to connect again."
        except Exception as error:
            cause = mask(describe(error))
        raise WorkbookError(f"The server {self.entry.name} failed: {cause}")

    async def _call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        if not (held := await self.open()):
            raise WorkbookError(self.failure)
        try:
            async with asyncio.timeout(self._tool_limit.seconds):
                return await held.value.call_tool(tool, arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self.failure = self._explain(error)
            await held.close()
            raise

    async def _connect(self) -> Held[Client]:
        self.transport = self.entry.transport or "streamable-http"
        try:
            return await hold(self._session())
        except Exception:
            if self.entry.transport or self._status not in WRONG_ENDPOINT:
                raise
        self.transport = "sse"
        return await hold(self._session())

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        self._status = 0
        # The limit is inside the held block, so a silent server has ended before it is reported.
        with anyio.fail_after(self._connect_limit.seconds) as limit:
            async with Client(self._streams()) as client:
                self.tools = await _all_tools(client)
                limit.deadline = math.inf
                yield client

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        entry = self.entry
        if self.transport == "stdio":
            variables, log = entry.env | for_child(entry.env), self._log_file(entry.name)
            server = StdioServerParameters(
                command=entry.command, args=entry.args, env=variables, cwd=entry.cwd or None
            )
            server = self._tap(server, entry.name, log) if self._tap else server
            with log.open("w", encoding="utf-8") as stderr:
                async with stdio_client(server, errlog=stderr) as streams:
                    yield streams
        elif self.transport == "sse":
            async with sse_client(
                entry.url, httpx_client_factory=self._http, max_sse_event_size=LARGEST_EVENT
            ) as streams:
                yield streams
        else:
            async with (
                self._http() as http,
                streamable_http_client(
                    entry.url, http_client=http, max_sse_event_size=LARGEST_EVENT
                ) as streams,
            ):
                yield streams

    def _http(self, *defaults: Any, **more_defaults: Any) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            self._status = response.status_code  # the SDK's errors leave it out

        return httpx2.AsyncClient(
            headers=self.entry.headers,
            timeout=None,  # ours apply instead, and an idle event stream must stay open
            trust_env=not is_loopback(self.entry.url),
            event_hooks={"response": [note_status]},
        )

    def _explain(self, error: BaseException) -> str:
        error = first_cause(error)
        if isinstance(error, TimeoutError):
            cause = str(self._connect_limit)
        elif self._status >= 400:
            said = f" ({error.message[:200]})" if isinstance(error, MCPError) else ""
            cause = f"HTTP {self._status}{said}. {self._status_advice()}".strip()
        elif isinstance(error, OSError) and self.transport == "stdio":
            where = self.entry.cwd and f" in {self.entry.cwd}"
            cause = f"Could not run {self.entry.command}{where}: {error.strerror}"
        elif isinstance(error, ConnectionClosedError) and self.transport == "stdio":
            cause = "its process ended."
        else:
            cause = describe(error)
        if self.transport == "stdio":
            said = course.tail(self._log_file(self.entry.name), 8)
            return mask(said if said.startswith("Could not run") else f"{cause}\n{said}".strip())
        place = urlsplit(self.entry.url).netloc.rpartition("@")[2]  # the rest may hold a secret
        return mask(f"{place}: {cause}")

    def _status_advice(self) -> str:
        if self._status in (401, 403):
            return 'The server refused this client. Check the entry\'s "headers".'
        if self._status == 421:
            return "The server does not answer to this host name."
        if self._status not in WRONG_ENDPOINT:
            return ""
        if not self.entry.transport:
            return "Neither streamable HTTP nor SSE is served there. Check the URL's path."
        other = "http" if self.transport == "sse" else "sse"
        return f'No {self.transport} endpoint is there. Check the path, or try "type": "{other}".'


async def _all_tools(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursors: set[str] = set()
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor, cache_mode="refresh")
        tools |= {tool.name: tool for tool in page.tools}
        if len(tools) > MOST_TOOLS:
            raise WorkbookError(f"it has more than {MOST_TOOLS:,} tools, which is the limit.")
        if not (cursor := page.next_cursor):
            break
        if cursor in cursors:
            raise WorkbookError("its list of tools never ends: it gave the same cursor twice.")
        cursors.add(cursor)
    return list(tools.values())
