"""`connect`: the SDK's own client, held open across cells."""

import asyncio
import inspect
import os
from typing import Any, Self

from mcp import Client, StdioServerParameters

from workbook.errors import WorkbookError, describe
from workbook.holding import Held, hold
from workbook.processes import Server, launched
from workbook.stdio_servers import last_words

CONNECT_SECONDS = 30.0
_CALLS = {name for name, _ in inspect.getmembers(Client, inspect.iscoroutinefunction)}


class Connection:
    """Stands for an open `mcp.Client`, and opens a new one when its server has been replaced."""

    _held: Held[Client]

    def __init__(self, target: Any, timeout: float, options: dict[str, Any]) -> None:
        self._target = f"{target.url}/mcp" if isinstance(target, Server) else target
        self._timeout = timeout
        self._options = options
        self._closed = False
        self._reopening = asyncio.Lock()

    async def close(self) -> None:
        self._closed = True
        await self._held.close()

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
            return getattr(self._held.value, name)

        async def call(*args: Any, **kwargs: Any) -> Any:
            async with self._reopening:
                if not self._held.open or self._edition != _edition(self._target):
                    await self._held.close()
                    await self._open()
            return await getattr(self._held.value, name)(*args, **kwargs)

        return call

    def __repr__(self) -> str:
        return "closed MCP connection" if self._closed else "open MCP connection"

    async def _open(self) -> None:
        self._edition = _edition(self._target)
        try:
            async with asyncio.timeout(self._timeout):
                self._held = await hold(Client(self._target, **self._options))
        except TimeoutError:
            cause = f"no answer in {self._timeout:g} s (connect takes a larger timeout)"
            raise self._failure(cause) from None
        except Exception as error:
            raise self._failure(describe(error)) from error

    def _failure(self, cause: str) -> WorkbookError:
        if isinstance(self._target, StdioServerParameters):
            advice = last_words(self._target) or "Does its program end by running the server?"
            return WorkbookError(f"The stdio server did not start: {cause}\n{advice}")
        return WorkbookError(
            f"Could not connect to {self._target}: {cause}\n"
            "Is the server running, and is this its streamable HTTP endpoint?"
        )


async def connect(target: Any, *, timeout: float = CONNECT_SECONDS, **options: Any) -> Connection:
    """Open `mcp.Client(target, **options)` and keep it open. A launched server means its /mcp."""
    connection = Connection(target, timeout, options)
    await connection._open()
    return connection


def _edition(target: Any) -> object:
    """A value that changes when the target is launched again, or its script is saved again."""
    if isinstance(target, StdioServerParameters):
        # Every call waits for this, and pathlib takes twice as long.
        scripts = [arg for arg in target.args if arg.endswith(".py")]
        return [os.stat(script).st_mtime_ns for script in scripts if os.path.isfile(script)]
    if isinstance(target, str):
        return [server.pid for server in launched.values() if target.startswith(server.url + "/")]
    return None
