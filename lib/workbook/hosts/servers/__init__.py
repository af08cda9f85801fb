"""Every server of a config, connected together, and their tools under one set of names."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self

from mcp.types import CallToolResult, ContentBlock, TextResourceContents, Tool

from workbook.base import course, stdio_tap
from workbook.errors import WorkbookError
from workbook.hosts.config import Config
from workbook.hosts.events import ToolResult
from workbook.hosts.limits import Limits
from workbook.hosts.servers.link import Limit, ServerLink

LONGEST_RESULT = 100_000
LONGEST_NAME = 64


@dataclass(frozen=True)
class PooledTool:
    name: str
    """Unique in the pool, and legal for Gemini and OpenAI. The server's own is `tool.name`."""
    server: str
    tool: Tool


class ServerPool:
    """Use `async with`, or `await connect()` and `await close()` from any tasks of one loop.

    `reserved` are names that the host's own tools have taken. A stdio server runs behind `tap`,
    and writes its stderr to `log_file(name)`.
    """

    def __init__(
        self,
        config: Config,
        *,
        connect_timeout: float | None = None,
        tool_timeout: float | None = None,
        reserved: Collection[str] = (),
        tap: stdio_tap.Tap | None = None,
        log_file: Callable[[str], Path] = course.log_file,
    ) -> None:
        self._link_to = partial(
            ServerLink,
            connect_limit=_limit("connect_timeout", connect_timeout),
            tool_limit=_limit("tool_timeout", tool_timeout),
            tap=tap or stdio_tap.default,
            log_file=log_file,
        )
        self.config = config
        self.tools: dict[str, PooledTool] = {}
        self._links = {name: self._link_to(entry) for name, entry in config.servers.items()}
        self._reserved = reserved
        self._open = False
        self._replacing = asyncio.Lock()

    async def replace(self, config: Config) -> None:
        """Connect to these servers, and then stop the present ones, which serve meanwhile."""
        async with self._replacing:
            spare = {name: self._link_to(entry) for name, entry in config.servers.items()}
            try:
                await asyncio.gather(*(link.open() for link in spare.values()))
                self._links, spare = spare, self._links
                self.config, self._open = config, True
                self._name_tools()
            finally:
                await asyncio.gather(*(link.close() for link in spare.values()))

    async def connect(self) -> Self:
        """Connect to each server that is not connected. One that fails goes into `failures`."""
        await asyncio.gather(*(link.open() for link in self._links.values()))
        self._open = True
        self._name_tools()
        return self

    async def refresh(self) -> None:
        """Bring `tools` up to date. A server that was edited and launched again has others."""
        await asyncio.gather(*(link.refresh() for link in self._links.values()))
        self._name_tools()

    def _name_tools(self) -> None:
        offered = [
            (name, tool)
            for name, link in self._links.items()
            for tool in link.tools
            if link.entry.offers(tool.name)
        ]
        self.tools = _named(offered, self._reserved)

    async def close(self) -> None:
        self._open = False
        await asyncio.gather(*(link.close() for link in self._links.values()))

    async def __aenter__(self) -> Self:
        try:
            return await self.connect()
        except asyncio.CancelledError:
            await self.close()
            raise

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    @property
    def failures(self) -> dict[str, str]:
        """Why each server that is down is down."""
        return {name: link.failure for name, link in self._links.items() if link.failure}

    def status(self) -> list[dict[str, Any]]:
        counts = Counter(each.server for each in self.tools.values())
        return [
            {
                "server": name,
                "transport": link.transport,
                "tools": counts[name],
                "state": link.failure or ("connected" if self._open else "closed"),
            }
            for name, link in self._links.items()
        ]

    async def call(self, name: str, arguments: dict[str, Any] | None = None) -> ToolResult:
        """Any fault of the tool or its server is a failed result, for a model to read."""
        if not self._open:
            raise WorkbookError("This pool of servers is closed. Connect it again.")
        if not (found := self.tools.get(name)):
            known = ", ".join(list(self.tools)[:50]) or "none"
            return ToolResult(name, f"There is no tool {name}. The tools are: {known}.", True)
        try:
            result = await self._links[found.server].call(found.tool.name, arguments or {})
        except WorkbookError as error:
            return ToolResult(name, str(error), True)
        return ToolResult(name, _text(result), result.is_error)

    def __repr__(self) -> str:
        working = len(self._links) - len(self.failures) if self._open else 0
        return f"{working} of {len(self._links)} servers connected, {len(self.tools)} tools"


def _named(offered: list[tuple[str, Tool]], reserved: Collection[str]) -> dict[str, PooledTool]:
    """A tool keeps its name unless another wants it too. Then each becomes server__tool."""
    wanted = Counter([*reserved, *(_legal(tool.name) for _, tool in offered)])
    named: dict[str, PooledTool] = {}
    for server, tool in offered:
        name = _legal(tool.name)
        if wanted[name] > 1:
            name = stem = _legal(f"{server[:20]}__{tool.name}")
            numbers = count(2)
            while name in named or name in wanted:
                name = f"{stem[: LONGEST_NAME - 8]}_{next(numbers)}"
        named[name] = PooledTool(name, server, tool)
    return named


def _legal(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:LONGEST_NAME]


def _text(result: CallToolResult) -> str:
    text = "\n".join(map(_block_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if len(text) > LONGEST_RESULT:
        return f"{text[:LONGEST_RESULT]}\n[Result cut at {LONGEST_RESULT:,} characters.]"
    return text or "The tool returned nothing."


def _block_text(block: ContentBlock) -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[A link to {block.uri}]"
    if block.type != "resource":
        return f"[{block.mime_type} content, not shown]"
    if isinstance(block.resource, TextResourceContents):
        return block.resource.text
    return f"[The binary resource {block.resource.uri}, not shown]"


def _limit(argument: str, given: float | None) -> Limit:
    variable = f"WORKBOOK_{argument.upper()}"
    return Limit(given, argument) if given else Limit(getattr(Limits.read(), variable), variable)
