"""Read JSON as editors let people write it: with comments and trailing commas.

A JSON5 parser would do, but it reads "C:\\Users\\me" as "C:Usersme" and says nothing.
"""

import json
import re
from collections import Counter
from typing import Any

from workbook.errors import WorkbookError

LARGEST_BYTES = 5_000_000
DEEPEST = 50

_STRING = r'"(?:[^"\\\r\n]|\\.)*+"?'  # matched first, so that nothing inside a string is touched
_COMMENT = re.compile(rf"{_STRING}|(//[^\n]*|/\*[\s\S]*?(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[]}}])")
_BRACKET = re.compile(rf"{_STRING}|([\[{{])|([]}}])")


def read_json(content: bytes, source: str) -> Any:
    if len(content) > LARGEST_BYTES:
        raise WorkbookError(f"{source} is larger than the limit of {LARGEST_BYTES:,} bytes.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise WorkbookError(f"{source} is not UTF-8 text. Save it again as UTF-8.") from None
    text = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, re.sub(r"\r\n?", "\n", text)))
    if not text.strip():
        raise WorkbookError(f"{source} is empty.")
    _limit_depth(text, source)
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        place = f"{source}, line {error.lineno}, column {error.colno}"
        raise WorkbookError(f"{place}: {_fault(error)}") from None
    except ValueError as error:
        raise WorkbookError(f"{source}: {error}") from None


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of what JSON forbids, so that an error keeps its line and column."""
    return re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0]


def _limit_depth(text: str, source: str) -> None:
    depth = 0
    for match in _BRACKET.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if depth > DEEPEST:
            line = text.count("\n", 0, match.start()) + 1
            raise WorkbookError(f"{source}, line {line}: nested more than {DEEPEST} levels deep.")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice in one object. Rename or remove one of them.")
    return found


def _fault(error: json.JSONDecodeError) -> str:
    said = f"not valid JSON ({error.msg.removesuffix(' at')})."
    if "escape" in error.msg:
        return f"{said} In a Windows path, double each backslash or use /."
    if error.doc[error.pos : error.pos + 1] in set("'“”‘’"):
        return f'{said} Use straight double quotes (").'
    return said
