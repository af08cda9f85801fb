"""A pool's tools and their results, as Gemini's functions."""

from google.genai import types

from workbook.hosts.events import ToolResult
from workbook.hosts.servers import PooledTool


def declaration(pooled: PooledTool) -> types.FunctionDeclaration:
    """The schema goes as JSON Schema. Gemini's own dialect, `parameters`, would lose fields."""
    return types.FunctionDeclaration(
        name=pooled.name,
        description=pooled.tool.description,
        parameters_json_schema=pooled.tool.input_schema,
    )


def outcome(result: ToolResult) -> dict[str, str]:
    return {"error" if result.failed else "output": result.text}
