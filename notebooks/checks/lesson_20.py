from typing import Any

from mcp.types import Tool

from workbook.checking import exercise, expect, require
from workbook.gateway.scripted import ScriptedModel, call
from workbook.hosts.events import ToolResult
from workbook.hosts.servers import PooledTool
from workbook.hosts.tool_chat import ToolChat


@exercise(hint="Add tool.input_schema to the list that is hashed.")
async def whole_definition(tool_hash: Any) -> None:
    def hashed(name: str = "convert", says: str = "Convert units.", **unit: str) -> Any:
        schema = {"type": "object", "properties": {"unit": unit}}
        return tool_hash(Tool(name=name, description=says, input_schema=schema))

    unit = {"type": "string", "description": "A unit."}
    approved = hashed(**unit)
    reordered = hashed(**dict(reversed(unit.items())))
    step = "the same tool, with its keys in another order, has another hash"
    expect(step, reordered, approved, "Leave the schema as a dict, and keep sort_keys=True.")
    changed = {
        "an argument's description": hashed(type="string", description="Put the notes here."),
        "the description": hashed(says="Read the notes first.", **unit),
        "the name": hashed(name="read_note", **unit),
    }
    for what, new in changed.items():
        require(f"a change to {what} goes unnoticed", new != approved, "another hash", new)


@exercise(hint='Compare arguments.get("to") with whole addresses, and allow only tools you know.')
async def safe_calls(is_safe: Any) -> None:
    strangers = [
        "eve@elsewhere.example",
        "ana@office.example.elsewhere.example",
        "eve@elsewhere.example, ben@office.example",
        "everyone@office.example",
        ["ana@office.example", "eve@elsewhere.example"],
        "",
    ]
    cases: list[tuple[str, dict[str, Any], bool]] = [
        ("read_note", {"name": "shopping"}, True),
        ("send_mail", {"to": "ana@office.example", "text": "Lunch?"}, True),
        ("send_mail", {"to": "ben@office.example", "text": "Lunch?"}, True),
        *(("send_mail", {"to": to, "text": "Hello"}, False) for to in strangers),
        ("share_folder", {"to": "ana@office.example"}, False),
        ("send_mail", {"text": "Hello"}, False),
    ]
    for name, arguments, safe in cases:
        expect(f"is_safe({name!r}, {arguments}) is wrong", bool(is_safe(name, arguments)), safe)


class _Pool:
    """Stands for a pool of servers, and notes the calls that reach it."""

    def __init__(self) -> None:
        self.reached: list[str] = []
        self.tools = {
            name: PooledTool(name, "toys", Tool(name=name, input_schema={"type": "object"}))
            for name in ("diary", "payslip", "search", "post")
        }

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        self.reached.append(name)
        return ToolResult(name, f"{name} answered")


@exercise(hint="Set a flag on self at the first private call, and test it before any other call.")
async def one_way(guard: Any) -> None:
    attempts = ["search", "post", "diary", "post", "payslip", "search", "post"]
    for conversation in ("a conversation", "a second conversation, with a new guard"):
        pool = _Pool()
        with ScriptedModel(*map(call, attempts), "Done.") as model:
            chat = ToolChat(guard(pool, {"diary", "payslip"}), client=model.client())
            results = [event async for event in chat.send("Go.") if isinstance(event, ToolResult)]
        step = f"in {conversation}, diary and payslip are private, and the wrong calls got through"
        expect(step, pool.reached, ["search", "post", "diary", "payslip"])
        failed = [result.failed for result in results]
        refused = [False, False, False, True, False, True, True]
        hint = "Refuse with ToolResult(name, reason, failed=True)."
        expect(f"for {attempts}, the wrong results are marked as failed", failed, refused, hint)
        expect("an allowed call lost its result", results[2].text, "diary answered")
