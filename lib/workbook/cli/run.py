"""`workbook run`: a server or agent in the foreground, with the chosen model."""

import os
import sys

from workbook.base import course
from workbook.gateway.choice import use_or_share_model
from workbook.processes import guard, server_main


def main(script: str, args: list[str]) -> None:
    """The script runs in this very process, so nothing is left however the command ends."""
    path = course.find(script)
    if folder := course.found():
        os.environ["WORKBOOK_COURSE"] = str(folder)
    print(f"Model: {use_or_share_model()}", file=sys.stderr)  # stdout may be the protocol
    guard.protect_this_process()
    server_main.run_as_main(str(path), args)
