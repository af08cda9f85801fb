"""The limits of MCP and A2A connections, read from the environment."""

import os

from workbook.errors import WorkbookError


def number_setting(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise WorkbookError(f"{name} is {text!r}. Set it to a number above 0.")
    return float(text)
