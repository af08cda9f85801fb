"""An MCP server with no MCP SDK: five tools that keep a list of users, served at /mcp.

USERS_DB names the SQLite file, and USERS_SAMPLE a JSON list of users that a new file starts with.
"""

import json
import os
import sqlite3
import sys
from pathlib import Path

import uvicorn

from mcp_endpoint import create_app
from user_store import UserStore
from user_tools import CreateUser, user_tools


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
    host, port = os.environ.get("HOST", "127.0.0.1"), int(os.environ.get("PORT", "8000"))
    if host not in ("127.0.0.1", "localhost", "::1"):
        sys.exit(f"Refusing to serve on {host}: anyone who can reach it could change the users.")
    sample = read_sample(os.environ.get("USERS_SAMPLE"))
    store = open_store(os.environ.get("USERS_DB") or "work/users_by_hand.db", sample)
    uvicorn.run(create_app(user_tools(store)), host=host, port=port)


if __name__ == "__main__":
    main()
