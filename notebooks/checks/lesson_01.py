from typing import Annotated, Any

from mcp import Client, MCPError
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import create_model

from workbook import connect
from workbook.checking import exercise, expect, require
from workbook.processes import Server
from workbook.trials import called, text_of


@exercise(hint="Raise ToolError when days_late is below zero.")
async def helpful_error(server: Server) -> None:
    async with await connect(server) as client:
        for days in (-9, -1):
            result = await client.call_tool("late_fee", {"days_late": days})
            said = text_of(result)
            require(f"late_fee({days}) was not refused", result.is_error, "isError", said)
            require(
                "the caller is not told why",
                "negative" in said.lower(),
                "a message with the word 'negative'",
                said,
                "The text of any exception but ToolError is hidden from the client.",
            )
        for days in (0, 13):
            result = await called(client, "late_fee", days_late=days)
            expect(f"the fee for {days} days is wrong", text_of(result), str(25 * days))


@exercise(hint='Decorate a function with @server.resource("library://members/{name}").')
async def loans_template(server: Server) -> None:
    async with await connect(server) as client:
        listed = (await client.list_resource_templates()).resource_templates
        uris = [template.uri_template for template in listed]
        found = any(uri.startswith("library://members/{") for uri in uris)
        require("the server lists no such template", found, "library://members/{name}", uris)
        hint = 'Join the titles with ", ", and use LOANS.get for a name that may be missing.'
        for name, loans in {
            "ada": "Emma, Dracula",
            "alan": "Frankenstein",
            "zo": "nothing",
        }.items():
            uri = f"library://members/{name}"
            try:
                got = (await client.read_resource(uri)).contents[0].text
            except MCPError as error:
                got = f"an error: {error.message}"
            expect(f"{uri} is wrong", got, loans, hint)


@exercise(hint='Compare question.requested_schema["required"] with the keys of PROFILE.')
async def careful_host(callback: Any, profile: dict[str, Any]) -> None:
    first, *_, last = profile
    for fields in ([last], [first, last], [first, "salary"]):
        answer = await _answer_to_form(
            {name: type(profile.get(name, 0)) for name in fields}, callback
        )
        step = f"a form that requires {' and '.join(fields)} got the wrong"
        known = set(fields) <= set(profile)
        expect(f"{step} action", answer.action, "accept" if known else "decline")
        wanted = {name: profile[name] for name in fields} if known else None
        expect(f"{step} content", answer.content or None, wanted, "Send only what was asked for.")


async def _answer_to_form(fields: dict[str, Any], callback: Any) -> Any:
    server, form, answers = MCPServer("forms"), create_model("Form", **fields), []

    def ask() -> Elicit[Any]:
        return Elicit("Please fill this in.", form)

    @server.tool()
    def enrol(details: Annotated[Any, Resolve(ask)]) -> None: ...

    async def watched(context: Any, params: Any) -> Any:
        answers.append(await callback(context, params))
        return answers[-1]

    async with Client(server, elicitation_callback=watched) as client:
        await client.call_tool("enrol")
    return answers[0]
