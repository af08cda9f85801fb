"""JSON-RPC as MCP uses it: what may arrive, and what goes back."""

from enum import IntEnum
from typing import Any, Literal

from pydantic import BaseModel, StrictInt, ValidationError

Json = dict[str, Any]

STATELESS_VERSION = "2026-07-28"
SESSION_VERSIONS = ("2025-11-25", "2025-06-18")
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    HEADER_MISMATCH = -32020
    UNSUPPORTED_VERSION = -32022


class RpcError(Exception):
    """A refusal, with the HTTP status that carries it."""

    def __init__(self, status: int, code: Code, message: str, **data: Any) -> None:
        super().__init__(message)
        self.status = status
        self.error = {"code": code.value, "message": message} | ({"data": data} if data else {})


class RpcRequest(BaseModel):
    jsonrpc: Literal["2.0"]
    id: StrictInt | str = ""
    method: str
    params: Json = {}

    @property
    def is_notification(self) -> bool:
        return "id" not in self.model_fields_set

    @property
    def meta(self) -> Json:
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}


class RpcResponse(BaseModel):
    jsonrpc: Literal["2.0"] = "2.0"
    id: int | str | None = None
    result: Json | None = None
    error: Json | None = None

    def text(self) -> str:
        return self.model_dump_json(exclude_none=True)


def parse(body: bytes) -> RpcRequest:
    try:
        return RpcRequest.model_validate_json(body)
    except ValidationError as error:
        unreadable = error.errors()[0]["type"] == "json_invalid"
        code = Code.PARSE_ERROR if unreadable else Code.INVALID_REQUEST
        raise RpcError(400, code, faults(error)) from None


def faults(error: ValidationError) -> str:
    """Pydantic's complaints in one line, such as `email: Field required`."""
    return "; ".join(
        f"{(each['loc'] or ['body'])[0]}: {each['msg']}" for each in error.errors()[:5]
    )
