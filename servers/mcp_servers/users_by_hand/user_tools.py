"""The five tools."""

from typing import Annotated

from pydantic import BaseModel, Field

from tool_base import Tool, ToolArguments, ToolError
from user_store import User, UserStore

MAX_MATCHES = 20

Id = Annotated[int, Field(ge=1, le=10**9)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Email = Annotated[str, Field(max_length=200, pattern=r"^[^@\s]+@[^@\s]+$")]
Company = Annotated[str, Field(max_length=200)]


class Outcome(BaseModel):
    summary: str
    users: list[User]


class UserTool(Tool):
    def __init__(self, store: UserStore) -> None:
        self.store = store


class CreateUser(UserTool):
    """Add a new user."""

    name = "create_user"
    annotations = {"destructiveHint": False}

    class Arguments(ToolArguments):
        name: Name
        email: Email
        company: Company = ""

    def run(self, arguments: Arguments) -> Outcome:
        return Outcome(summary="Created.", users=[self.store.create(arguments.model_dump())])


class GetUser(UserTool):
    """Get one user by id."""

    name = "get_user_by_id"
    annotations = {"readOnlyHint": True}

    class Arguments(ToolArguments):
        id: Id

    def run(self, arguments: Arguments) -> Outcome:
        return Outcome(summary="Found.", users=[self.store.get(arguments.id)])


class SearchUsers(UserTool):
    """Find users by part of their name, email or company."""

    name = "search_users"
    annotations = {"readOnlyHint": True}

    class Arguments(ToolArguments):
        text: str

    def run(self, arguments: Arguments) -> Outcome:
        users = self.store.search(arguments.text, MAX_MATCHES + 1)
        summary = f"Found {len(users)}." if users else "No user matches."
        if len(users) > MAX_MATCHES:
            summary = f"These are the first {MAX_MATCHES}. Search for more exact text."
        return Outcome(summary=summary, users=users[:MAX_MATCHES])


class UpdateUser(UserTool):
    """Change some fields of a user."""

    name = "update_user"
    annotations = {"destructiveHint": True}

    class Arguments(ToolArguments):
        id: Id
        name: Name | None = None
        email: Email | None = None
        company: Company | None = None

    def run(self, arguments: Arguments) -> Outcome:
        if not arguments.model_dump(exclude={"id"}, exclude_none=True):
            raise ToolError("Give a new name, email or company.")
        return Outcome(summary="Updated.", users=[self.store.update(arguments.model_dump())])


class DeleteUser(UserTool):
    """Delete a user by id."""

    name = "delete_user"
    annotations = {"destructiveHint": True}

    class Arguments(ToolArguments):
        id: Id

    def run(self, arguments: Arguments) -> Outcome:
        return Outcome(summary="Deleted.", users=[self.store.delete(arguments.id)])


def user_tools(store: UserStore) -> list[Tool]:
    return [tool(store) for tool in (CreateUser, GetUser, SearchUsers, UpdateUser, DeleteUser)]
