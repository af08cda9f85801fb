"""MCP's methods, in both protocol eras. Each takes a request and returns its result."""

from collections.abc import Iterable

from rpc_models import SESSION_VERSIONS, STATELESS_VERSION, Code, Json, RpcError, RpcRequest
from tool_base import Tool

SERVER_INFO = {"name": "users_by_hand", "version": "1.0.0"}
CAPABILITIES: Json = {"tools": {}}
CACHEABLE = {"ttlMs": 60_000, "cacheScope": "public"}


class Methods:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}

    def in_session(self, request: RpcRequest) -> Json:
        match request.method:
            case "initialize":
                return self.initialize(request.params)
            case "ping":
                return {}
            case "tools/list":
                return self.list_tools()
            case "tools/call":
                return self.call_tool(request.params)
        # Not 404, which here would tell the client that its session has ended.
        raise RpcError(200, Code.METHOD_NOT_FOUND, f"There is no method {request.method!r}.")

    def stateless(self, request: RpcRequest) -> Json:
        match request.method:
            case "server/discover":
                result = self.discover() | CACHEABLE
            case "tools/list":
                result = self.list_tools() | CACHEABLE
            case "tools/call":
                result = self.call_tool(request.params)
            case unknown:
                raise RpcError(404, Code.METHOD_NOT_FOUND, f"There is no method {unknown!r}.")
        signature = {"io.modelcontextprotocol/serverInfo": SERVER_INFO}
        return result | {"resultType": "complete", "_meta": signature}

    def initialize(self, params: Json) -> Json:
        asked = params.get("protocolVersion")
        if not isinstance(asked, str):
            raise RpcError(200, Code.INVALID_PARAMS, "initialize needs a protocolVersion.")
        version = asked if asked in SESSION_VERSIONS else SESSION_VERSIONS[0]  # a counter-offer
        return {"protocolVersion": version, "capabilities": CAPABILITIES, "serverInfo": SERVER_INFO}

    def discover(self) -> Json:
        return {"supportedVersions": [STATELESS_VERSION], "capabilities": CAPABILITIES}

    def list_tools(self) -> Json:
        return {"tools": [tool.describe() for tool in self.tools.values()]}

    def call_tool(self, params: Json) -> Json:
        name, arguments = params.get("name"), params.get("arguments", {})
        if not isinstance(name, str) or name not in self.tools:
            advice = f"There is no tool {name!r}. The tools are: {', '.join(self.tools)}."
            raise RpcError(200, Code.INVALID_PARAMS, advice)
        if not isinstance(arguments, dict):
            raise RpcError(200, Code.INVALID_PARAMS, "arguments must be an object.")
        return self.tools[name].call(arguments)
