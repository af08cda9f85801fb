"""What the lessons need besides the SDKs: processes, held connections, display and checks."""

import sys

# Lazy, because every relay and launched server imports this package as it starts.
lazy from workbook.checking import check
lazy from workbook.connections import connect
lazy from workbook.display import files_in, show, source, table
lazy from workbook.errors import WorkbookError
lazy from workbook.holding import hold
lazy from workbook.lesson import setup
lazy from workbook.processes import launch
lazy from workbook.stdio_servers import stdio, tapped
lazy from workbook.traffic.view import wire

__all__ = [
    "WorkbookError",
    "check",
    "connect",
    "files_in",
    "hold",
    "launch",
    "setup",
    "show",
    "source",
    "stdio",
    "table",
    "tapped",
    "wire",
]

# JupyterLab installs this grammar for IRIs. If jsonschema can import it, it does, which adds about
# a second to every client's first tool call. No SDK here checks that format.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
