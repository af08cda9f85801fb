"""`connect`: the SDK's own client, held open across cells."""

import asyncio
import inspect
import os
from typing import Any, Self

from mcp import Client, StdioServerParameters

from workbook.base.holding import Held, Reopening, hold
from workbook.errors import WorkbookError, describe
from workbook.processes.launching import LaunchedServer, launched
from workbook.processes.stdio_servers import stderr_tail

CONNECT_SECONDS = 30.0
_CALLS = {name for name, _ in inspect.getmembers(Client, inspect.iscoroutinefunction)}


class Connection:
    """Stands for an open `mcp.Client`, and opens a new one when its server has been replaced."""

    def __init__(self, target: Any, timeout: float, options: dict[str, Any]) -> None:
        self._target = f"{target.url}/mcp" if isinstance(target, LaunchedServer) else target
        self._timeout = timeout
        self._options = options
        self._closed = False
        self._client = Reopening[Client]()

    async def close(self) -> None:
        self._closed = True
        await self._client.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._closed:
            raise WorkbookError("This connection is closed. Run its connect(...) cell again.")
        if name not in _CALLS:
            assert self._client.held
            return getattr(self._client.held.value, name)

        async def call(*args: Any, **kwargs: Any) -> Any:
            return await getattr(await self._current(), name)(*args, **kwargs)

        return call

    def __repr__(self) -> str:
        return "closed MCP connection" if self._closed else "open MCP connection"

    async def _current(self) -> Client:
        def is_replaced() -> bool:
            return self._server_version != _server_version(self._target)

        return (await self._client.open(self._open, is_replaced)).value

    async def _open(self) -> Held[Client]:
        self._server_version = _server_version(self._target)
        try:
            async with asyncio.timeout(self._timeout):
                return await hold(Client(self._target, **self._options))
        except TimeoutError:
            cause = f"no answer in {self._timeout:g} s (connect takes a larger timeout)"
            raise self._failure(cause) from None
        except Exception as error:
            raise self._failure(describe(error)) from error

    def _failure(self, cause: str) -> WorkbookError:
        if isinstance(self._target, StdioServerParameters):
            advice = stderr_tail(self._target) or "Does its program end by running the server?"
            return WorkbookError(f"The stdio server did not start: {cause}\n{advice}")
        return WorkbookError(
            f"Could not connect to {self._target}: {cause}\n"
            "Is the server running, and is this its streamable HTTP endpoint?"
        )


async def connect(target: Any, *, timeout: float = CONNECT_SECONDS, **options: Any) -> Connection:
    """Open `mcp.Client(target, **options)` and keep it open. A launched server means its /mcp."""
    connection = Connection(target, timeout, options)
    await connection._current()
    return connection


def _server_version(target: Any) -> object:
    """A value that changes when the target is launched again, or its script is saved again."""
    if isinstance(target, StdioServerParameters):
        # Every call waits for this, and pathlib takes twice as long.
        scripts = [arg for arg in target.args if arg.endswith(".py")]
        return [os.stat(script).st_mtime_ns for script in scripts if os.path.isfile(script)]
    if isinstance(target, str):
        return [server.pid for server in launched.values() if target.startswith(server.url + "/")]
    return None
