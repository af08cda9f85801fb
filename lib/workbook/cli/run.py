"""`workbook run`: a server or agent in the foreground, with the chosen model."""

import os
import signal
import subprocess
import sys

from workbook import course
from workbook.gateway.choice import use_or_share_model


def main(script: str, args: list[str]) -> int:
    path = course.find(script)
    os.environ["WORKBOOK_COURSE"] = str(course.root())
    print(f"Model: {use_or_share_model()}", file=sys.stderr)  # stdout may be the protocol
    with subprocess.Popen([sys.executable, str(path), *args]) as program:
        # The terminal sends Ctrl-C to the program too, and the gateway must outlast its shutdown.
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: program.terminate())
    return program.returncode if program.returncode >= 0 else 128 - program.returncode
