"""An MCP server with no MCP SDK: five tools that keep a list of users, served at /mcp.

USERS_DB names the SQLite file, and USERS_SAMPLE a JSON list of users that a new file starts with.
"""

import json
import sqlite3
import sys
from pathlib import Path

import uvicorn
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings

from mcp_endpoint import create_app
from user_store import UserStore
from user_tools import CreateUser, user_tools


class Settings(BaseSettings, case_sensitive=True, env_ignore_empty=True):
    HOST: str = "127.0.0.1"
    PORT: int = Field(default=8000, ge=0, le=65535)
    USERS_DB: str = "work/users_by_hand.db"
    USERS_SAMPLE: str | None = None


def read_sample(path: str | None) -> list[dict[str, str]]:
    try:
        entries = json.loads(Path(path).read_bytes()) if path else []
        return [CreateUser.Arguments.model_validate(entry).model_dump() for entry in entries]
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"Cannot read users from {path} (USERS_SAMPLE): {error}")


def open_store(path: str, sample: list[dict[str, str]]) -> UserStore:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return UserStore(path, sample)
    except (OSError, ValueError, sqlite3.Error) as error:
        sys.exit(f"Cannot use {path} (USERS_DB): {error}. Its contents were left as they are.")


def main() -> None:
    try:
        settings = Settings()
    except ValidationError:  # the others take any text
        sys.exit("PORT must be a number up to 65535.")
    if (host := settings.HOST) not in ("127.0.0.1", "localhost", "::1"):
        sys.exit(f"Refusing to serve on {host}: anyone who can reach it could change the users.")
    store = open_store(settings.USERS_DB, read_sample(settings.USERS_SAMPLE))
    uvicorn.run(create_app(user_tools(store)), host=host, port=settings.PORT)


if __name__ == "__main__":
    main()
