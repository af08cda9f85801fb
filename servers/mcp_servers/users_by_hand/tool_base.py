"""What every tool shares: how it describes itself, checks its arguments and reports failure."""

import logging
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

from rpc_models import Json, faults


class ToolError(Exception):
    """A failure whose text is written for the caller."""


class ToolArguments(BaseModel):
    # Strict, or `"id": true` would mean user 1. A misspelt field is an error, not a silent no-op.
    model_config = ConfigDict(strict=True, extra="forbid", str_strip_whitespace=True)


class Tool(ABC):
    """A subclass gives a name, a docstring, a model of its arguments and `run`."""

    name: ClassVar[str]
    Arguments: ClassVar[type[ToolArguments]]
    annotations: ClassVar[Json] = {}

    @abstractmethod
    def run(self, arguments: Any) -> BaseModel: ...

    def describe(self) -> Json:
        return {
            "name": self.name,
            "description": self.__doc__,
            "inputSchema": self.Arguments.model_json_schema(),
            "annotations": self.annotations,
        }

    def call(self, arguments: Json) -> Json:
        try:
            outcome = self.run(self.Arguments.model_validate(arguments))
        except ValidationError as error:
            return failed(f"Wrong arguments. {faults(error)}")
        except ToolError as error:
            return failed(str(error))
        except Exception:
            logging.exception("%s failed", self.name)  # for the operator, not the caller
            return failed(f"{self.name} failed. The cause is in the server's log.")
        content = [{"type": "text", "text": outcome.model_dump_json()}]
        return {"content": content, "structuredContent": outcome.model_dump(mode="json")}


def failed(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}
