from workbook import connect
from workbook.checking import exercise, expect, require
from workbook.processes.launching import LaunchedServer
from workbook.trials import called, offered, text_of


@exercise(hint="Compare your function with `add`, line by line. Run its cell after each edit.")
async def multiply(server: LaunchedServer) -> None:
    async with await connect(server) as client:
        tool = await offered(client, "multiply")
        for a, b in [(6, 7), (-12, 11), (5, 0), (3001, -4)]:
            said = text_of(await called(client, "multiply", a=a, b=b))
            step = f"multiply(a={a}, b={b}) is wrong"
            require(step, said.removesuffix(".0") == str(a * b), str(a * b), said)
    kinds = {name: field.get("type") for name, field in tool.input_schema["properties"].items()}
    step = "clients are not told that multiply takes two whole numbers"
    expect(step, kinds, {"a": "integer", "b": "integer"}, "They learn that from the type hints.")
    hint = "The function's docstring becomes its description."
    require("multiply has no description", (tool.description or "").strip(), "a sentence", "", hint)
