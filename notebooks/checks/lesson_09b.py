import json
import secrets
from typing import Any

import httpx
from mcp import StdioServerParameters

from workbook import connect, course, launch, tapped
from workbook.checking import exercise, expect, require
from workbook.processes import Server
from workbook.trials import called, offered, text_of


@exercise(hint="Annotate exponent with Field(ge=0, le=10), and return a Calculation.")
async def power_tool(server: Server) -> None:
    async with await connect(server) as client:
        schema = (await offered(client, "power")).input_schema["properties"].get("exponent", {})
        lowest = schema.get("minimum", schema.get("exclusiveMinimum", -2) + 1)
        highest = schema.get("maximum", schema.get("exclusiveMaximum", 0) - 1)
        limited = (schema.get("type"), lowest, highest) == ("integer", 0, 10)
        require("the schema does not give the limits", limited, "an integer, 0 to 10", schema)
        for base, exponent, result in [(1.5, 2, 2.25), (3, 10, 59049), (7, 0, 1)]:
            got = (await called(client, "power", base=base, exponent=exponent)).structured_content
            fields = sorted(got or {})
            expect("the result is not a Calculation", fields, ["expression", "result"])
            expect(f"power({base}, {exponent}) is wrong", got["result"], result)
            written = got["expression"].replace(".0", "")
            expect("the expression is wrong", written, f"{base} ^ {exponent} = {result}")


@exercise(hint="Take `total: int = 0` as a parameter, and pass stateless_http=True to run.")
async def nothing_to_lose(server: Server) -> None:
    async with await connect(server) as client:
        for arguments, wanted in [({}, "5"), ({"total": 100}, "105"), ({}, "5")]:
            result = await called(client, "add_to_total", amount=5, **arguments)
            expect(f"adding 5 with {arguments or 'no total'} is wrong", text_of(result), wanted)
    async with httpx.AsyncClient(timeout=15) as http:
        response = await http.post(
            f"{server.url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
            headers={"Accept": "application/json, text/event-stream"},
        )
    require("an older client still needs a session", response.is_success, "200", response.text)


@exercise(hint="Return a command, args with BRIDGE and the URL, and an env.", seconds=120)
async def bridged_entry(for_stdio_host: Any) -> None:
    local = {"command": "notes-server", "args": ["--quiet"]}
    expect("a stdio entry was changed", for_stdio_host(dict(local)), local)
    plain = for_stdio_host({"url": "https://notes.example/mcp"})
    converted = "command" in plain and "url" not in plain
    require("an entry with a URL was not converted", converted, "a command and no url", plain)

    token = secrets.token_urlsafe(16)
    server = await launch(
        "servers/mcp_servers/arithmetic.py",
        *["--transport", "streamable-http"],
        name="check_server",
        env={"MCP_TOKEN": token},
    )
    try:
        headers = {"Authorization": f"Bearer {token}"}
        entry = for_stdio_host({"url": f"{server.url}/mcp", "headers": headers})
        entry = json.loads(json.dumps(entry))  # a host reads it from a file
        expect("the bridge would not get the token", entry.get("env", {}).get("MCP_TOKEN"), token)
        recipe = StdioServerParameters(**entry, cwd=course.lesson_folder())
        async with await connect(tapped(recipe, "bridge"), timeout=90) as client:
            result = await called(client, "subtract", a=50, b=8)
        expect("the answer did not come through", result.structured_content["result"], 42)
    finally:
        server.kill()
