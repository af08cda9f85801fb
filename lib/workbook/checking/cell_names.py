"""Which cell gives a name its value, and which values a failed cell should have replaced."""

import ast
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from workbook.base import course

_DEFINITION = re.compile(r"^(?:(?:async +)?def|class|%%server) +(\w+)|^(\w+) *=", re.MULTILINE)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_INNER = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_before: dict[str, int] = {}
_outdated: dict[str, object] = {}


def defined_by(cell: str) -> set[str]:
    try:
        return set(_bound_in(ast.parse(cell)))
    except SyntaxError, ValueError, RecursionError:
        text = cell.lstrip()
        text = text.partition("\n")[0] if text.startswith("%%") else text
        return {function or variable for function, variable in _DEFINITION.findall(text)}


def cell_starts(names: Mapping[str, Any]) -> None:
    global _before
    _before = {name: id(value) for name, value in names.items()}


def cell_ended(cell: str, failed: bool, names: Mapping[str, Any]) -> None:
    for name in defined_by(cell) if failed or _outdated else ():
        _outdated.pop(name, None)
        if failed and name in names and id(names[name]) == _before.get(name):
            _outdated[name] = names[name]


def outdated_name(value: object) -> str | None:
    """Its name, if the cell that defines it failed before it could replace this value."""
    return next((name for name, old in _outdated.items() if old is value), None)


def where_defined(name: str, running: str) -> str | None:
    """Words that lead a learner to the cell of their notebook that defines the name."""
    heading, is_first = "", True
    for kind, source in _cells():
        if kind == "markdown":
            heading = [heading, *re.findall(r"^#{2,} +(.*)", source, re.MULTILINE)][-1]
        elif kind == "code":
            if name in defined_by(source):
                if source.strip() == running.strip():
                    return None
                if is_first:
                    return "the notebook's first cell"
                section = f', under "{heading}"' if heading else ""
                return f"the cell that starts `{source.strip().splitlines()[0][:60]}`{section}"
            is_first = False
    return None


def _cells() -> list[tuple[str, str]]:
    """Of the notebook that this kernel was started for, or else of the lesson that is set up."""
    lesson = course.root() / "notebooks" / f"{course.lesson_name()}.ipynb"
    for path in (Path(os.environ.get("JPY_SESSION_NAME", "")), lesson):
        try:
            cells = json.loads(path.read_bytes())["cells"]
            return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
        except OSError, ValueError, LookupError, TypeError:
            continue
    return []


def _bound_in(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _SCOPES):
            yield child.name
        elif isinstance(child, ast.alias):
            yield child.asname or child.name.partition(".")[0]
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        elif not isinstance(child, _INNER):
            yield from _bound_in(child)
