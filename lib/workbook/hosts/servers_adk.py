"""Give an ADK agent the tools of a pool, over the connections that the pool already has."""

from typing import Any

from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset, ToolPredicate
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from workbook.hosts.servers import PooledTool, ServerPool
from workbook.hosts.servers.as_functions import declaration, outcome


class PoolToolset(BaseToolset):
    """A runner that closes this toolset leaves the pool open."""

    def __init__(self, pool: ServerPool, tool_filter: ToolPredicate | list[str] | None = None):
        super().__init__(tool_filter=tool_filter)
        self._pool = pool

    async def get_tools(self, readonly_context: ReadonlyContext | None = None) -> list[BaseTool]:
        tools = [PoolTool(self._pool, each) for each in self._pool.tools.values()]
        return [tool for tool in tools if self._is_tool_selected(tool, readonly_context)]


class PoolTool(BaseTool):
    def __init__(self, pool: ServerPool, pooled: PooledTool) -> None:
        super().__init__(name=pooled.name, description=pooled.tool.description or "")
        self.server = pooled.server
        self._pool, self._pooled = pool, pooled

    def _get_declaration(self) -> types.FunctionDeclaration:
        return declaration(self._pooled)

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> dict[str, str]:
        return outcome(await self._pool.call(self.name, args))
