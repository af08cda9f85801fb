"""Set up a process that is the workbook's own. Importing the package changes nothing."""

import sys

from workbook.base import stdio_tap
from workbook.processes.stdio_servers import relayed


def adopt_this_process() -> None:
    stdio_tap.default = relayed
    # JupyterLab installs this grammar for IRIs. If jsonschema can import it, it does, which adds
    # about a second to every client's first tool call. No SDK here checks that format.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
