"""Users in SQLite. Their text reaches SQL only as a parameter, never as part of a statement."""

import sqlite3
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from tool_base import ToolError

FORMAT = 1
# AUTOINCREMENT: a deleted user's id, which a model may still remember, is never given to another.
SCHEMA = """CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    email TEXT NOT NULL UNIQUE COLLATE NOCASE,
    company TEXT NOT NULL
)"""
INSERT = "INSERT INTO users (name, email, company) VALUES (:name, :email, :company)"


class User(BaseModel):
    id: int
    name: str
    email: str
    company: str


class UserStore:
    def __init__(self, path: str, sample: Iterable[Mapping[str, str]] = ()) -> None:
        """Open the database. A new one starts with the `sample` users."""
        self.db = sqlite3.connect(path)
        self.db.row_factory = sqlite3.Row
        self.db.create_function("fold", 1, str.casefold)  # SQLite's own lower() knows only ASCII
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            if not self.db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self.db.execute(SCHEMA)
                self.db.executemany(INSERT, sample)
                self.db.execute(f"PRAGMA user_version = {FORMAT}")
            found = self.db.execute("PRAGMA user_version").fetchone()[0]
        if found != FORMAT:
            self.db.close()
            raise ValueError(f"it has format {found}, and this server reads format {FORMAT}")

    def create(self, fields: Mapping[str, str]) -> User:
        return self._one(f"{INSERT} RETURNING *", fields)

    def get(self, id: int) -> User:
        return self._one("SELECT * FROM users WHERE id = :id", {"id": id})

    def search(self, text: str, limit: int) -> list[User]:
        # instr, not LIKE, in which a % or _ in the text would be a wildcard.
        rows = self.db.execute(
            "SELECT * FROM users WHERE instr(fold(name), :text) OR instr(fold(email), :text) "
            "OR instr(fold(company), :text) ORDER BY id LIMIT :limit",
            {"text": text.casefold(), "limit": limit},
        )
        return [User(**row) for row in rows]

    def update(self, fields: Mapping[str, object]) -> User:
        """A field that is None keeps its value."""
        return self._one(
            "UPDATE users SET name = coalesce(:name, name), email = coalesce(:email, email), "
            "company = coalesce(:company, company) WHERE id = :id RETURNING *",
            fields,
        )

    def delete(self, id: int) -> User:
        return self._one("DELETE FROM users WHERE id = :id RETURNING *", {"id": id})

    def _one(self, statement: str, values: Mapping[str, object]) -> User:
        try:
            with self.db:
                rows = self.db.execute(statement, values).fetchall()
        except sqlite3.IntegrityError:
            raise ToolError(f"Another user already has the email {values['email']}.") from None
        if not rows:
            raise ToolError(f"There is no user with id {values['id']}.")
        return User(**rows[0])
