"""What the lessons need besides the SDKs: processes, held connections, display and checks."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbook.checking import check as check
    from workbook.connections import connect as connect
    from workbook.display import files_in as files_in
    from workbook.display import show as show
    from workbook.display import source as source
    from workbook.display import table as table
    from workbook.errors import WorkbookError as WorkbookError
    from workbook.holding import hold as hold
    from workbook.lesson import setup as setup
    from workbook.processes import launch as launch
    from workbook.stdio_servers import stdio as stdio
    from workbook.stdio_servers import tapped as tapped
    from workbook.traffic.view import wire as wire

# JupyterLab installs this grammar for IRIs. If jsonschema can import it, it does, which adds about
# a second to every client's first tool call. No SDK here checks that format.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

# Loaded on first use: every relay and launched server imports this package as it starts.
_MODULES = {
    "WorkbookError": "errors",
    "check": "checking",
    "connect": "connections",
    "files_in": "display",
    "hold": "holding",
    "launch": "processes",
    "setup": "lesson",
    "show": "display",
    "source": "display",
    "stdio": "stdio_servers",
    "table": "display",
    "tapped": "stdio_servers",
    "wire": "traffic.view",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'workbook' has no attribute {name!r}")
    return getattr(import_module(f"workbook.{_MODULES[name]}"), name)
