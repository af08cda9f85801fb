"""Read settings from the environment. A field's description says what it must be."""

import sys
from typing import Annotated, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings

from workbook.errors import WorkbookError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, description="a number above 0")]


class Settings(BaseSettings, case_sensitive=True, env_ignore_empty=True):
    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise WorkbookError(f"{name} must be {cls.model_fields[name].description}.") from None


class Listening(Settings):
    PORT: int = Field(0, ge=0, le=65535, description="a number up to 65535")


def port_or(default: int) -> int:
    """A program's PORT. A bad one ends it."""
    try:
        return Listening.read().PORT or default
    except WorkbookError as error:
        sys.exit(str(error))
