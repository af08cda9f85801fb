from workbook import connect
from workbook.checking import exercise, expect, require
from workbook.processes import Server
from workbook.trials import called, offered, text_of


@exercise(hint="Put @server.tool() above def multiply(a: int, b: int) -> int, and rerun its cell.")
async def multiply(server: Server) -> None:
    async with await connect(server) as client:
        tool = await offered(client, "multiply")
        for a, b in [(6, 7), (-12, 11), (5, 0)]:
            result = await called(client, "multiply", a=a, b=b)
            expect(f"multiply(a={a}, b={b}) is wrong", text_of(result), str(a * b))
        hint = "The function's docstring becomes its description."
        require("multiply has no description", tool.description, "a sentence", "", hint)
