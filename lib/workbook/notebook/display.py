"""Show values, source files, tables and folders, with no secret and no path of this machine."""

import ast
import json
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from workbook.base import course, keeping
from workbook.base.output import NO_MATHS, Output
from workbook.errors import WorkbookError

FILE_CHARACTERS = 2000
MARKDOWN_LINK = re.compile(r"\[(?P<words>[^\[\]]*)\]\((?P<url>[^()\s]+)\)")
PRIVATE_LINK = "This link holds a secret, so it is kept here and not in your notebook."
LANGUAGES = {".py": "python", ".json": "json", ".yaml": "yaml", ".toml": "toml", ".sh": "bash"}


def show(value: Any, language: str = "text") -> Output:
    """Text or a path as it is. Anything else as JSON, with the field names used on the wire."""
    if not isinstance(value, str | Path):
        value = json.dumps(value, indent=2, ensure_ascii=False, default=_as_json)
        language = "json"
    text = course.presentable(str(value)).rstrip()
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
    cells = [
        columns,
        *([course.presentable(str(row.get(key, ""))) for key in columns] for row in rows),
    ]
    html = "".join(
        "<tr>"
        + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in line)
        + "</tr>"
        for line, tag in zip(cells, ["th", *["td"] * len(rows)], strict=True)
    )
    text = "\n".join(" | ".join(line) for line in cells)
    return Output(text, html=f'<table class="{NO_MATHS}">{html}</table>')


def files_in(folder: str | Path) -> dict[str, str]:
    """Each file in the folder, at any depth, with the start of its text. A folder ends in /."""
    found = {}
    for path in sorted(Path(folder).rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir():
            found[f"{name}/"] = ""
        elif path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                found[name] = file.read(FILE_CHARACTERS) + ("…" if file.read(1) else "")
    return found


def with_private_links(markdown: str, beside: Path) -> str:
    """A notebook is saved and shared, so a link that holds a secret goes in a private page."""

    def redirected(link: re.Match[str]) -> str:
        if course.without_secrets(link["url"]) == link["url"]:
            return link[0]
        name = re.sub(r"\W+", "_", link["words"].lower()).strip("_")[:40] or "link"
        page = course.lesson_folder("links") / f"{name}.md"
        keeping.write_whole(page, f"{link[0]}\n\n{PRIVATE_LINK}\n".encode())
        try:
            address = quote(Path(os.path.relpath(page, beside)).as_posix())
        except ValueError:  # on another of Windows's drives
            address = page.as_uri()
        return f"[{link['words']}]({address})"

    return course.without_secrets(MARKDOWN_LINK.sub(redirected, markdown))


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
