"""Output that reads well in light and dark, trusted or not, and holds no path of this machine."""

import ast
import json
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from workbook import course
from workbook.errors import WorkbookError

GREY = "#7d8590"  # readable in both themes
# Two dollar signs in a message would otherwise be typeset as a formula.
NO_MATHS = "tex2jax_ignore mathjax_ignore"
LANGUAGES = {".py": "python", ".json": "json", ".yaml": "yaml", ".toml": "toml", ".sh": "bash"}


@dataclass(frozen=True, repr=False)
class Output:
    """Shown when it is a cell's last line, or given to `display`."""

    text: str
    html: str | None = None
    markdown: str | None = None

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str | None:
        return self.html

    def _repr_markdown_(self) -> str | None:
        return self.markdown


def show(value: Any, language: str = "text") -> Output:
    """Text or a path as it is. Anything else as JSON, with the field names used on the wire."""
    if not isinstance(value, str | Path):
        value = json.dumps(value, indent=2, ensure_ascii=False, default=_as_json)
        language = "json"
    text = course.shorten(str(value)).rstrip()
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return Output(text, markdown=f"{fence}{language}\n{text}\n{fence}")


def source(path: str | Path, *names: str) -> Output:
    """A file of the course, or only the named functions, classes, `Class.method`s or constants."""
    file = course.find(path)
    text = file.read_text(encoding="utf-8")
    if names:
        text = "\n\n\n".join(_definition(text, name, file) for name in names)
    return show(text, LANGUAGES.get(file.suffix, "text"))


def table(rows: Iterable[Mapping[str, Any]]) -> Output:
    """A table with one row for each dict."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [columns, *([course.shorten(str(row.get(key, ""))) for key in columns] for row in rows)]
    html = "".join(
        "<tr>"
        + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in line)
        + "</tr>"
        for line, tag in zip(cells, ["th", *["td"] * len(rows)], strict=True)
    )
    text = "\n".join(" | ".join(line) for line in cells)
    return Output(text, html=f'<table class="{NO_MATHS}">{html}</table>')


def note(text: str) -> Output:
    return Output(text, html=f'<small style="color:{GREY}">{escape(text)}</small>')


def _as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if hasattr(value, "DESCRIPTOR"):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(value)
    return str(value)


def _definition(text: str, name: str, file: Path) -> str:
    node: Any = ast.parse(text)
    for step in name.split("."):
        node = next((child for child in node.body if step in _names(child)), None)
        if node is None:
            raise WorkbookError(f"{file.name} does not define {name}.")
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", [])))
    return textwrap.dedent("\n".join(text.split("\n")[first - 1 : node.end_lineno]))


def _names(node: Any) -> list[str]:
    targets = getattr(node, "targets", [getattr(node, "target", None)])
    return [getattr(node, "name", ""), *(getattr(target, "id", "") for target in targets)]
