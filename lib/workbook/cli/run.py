"""`workbook run`: a server or agent in the foreground, with the chosen model."""

import os
import sys

from workbook import course, guard, runner
from workbook.gateway.choice import use_or_share_model


def main(script: str, args: list[str]) -> None:
    """The script runs in this very process, so nothing is left however the command ends."""
    path = course.find(script)
    os.environ["WORKBOOK_COURSE"] = str(course.root())
    print(f"Model: {use_or_share_model()}", file=sys.stderr)  # stdout may be the protocol
    guard.protect_this_process()
    runner.run_as_main(str(path), args)
