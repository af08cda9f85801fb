"""`workbook capstone`: the host agent with all of its agents and servers, until Ctrl-C."""

import asyncio
import os
import signal
import time
from contextlib import suppress

from workbook import capstone
from workbook.base import course
from workbook.notebook.lesson import setup
from workbook.processes import launching
from workbook.traffic import capture


def main() -> None:
    os.environ["WORKBOOK_STANDBY"] = "off"  # nothing is launched twice, so a spare is only weight
    setup("capstone")
    del os.environ[capture.FOLDER]  # nothing here shows the traffic, and its log would only grow
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job ignores SIGINT
        signal.signal(number, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            folders = course.lesson_folder("settings"), course.lesson_folder("workspace")
            running = asyncio.run(capstone.start(*folders))
            print(_welcome(running), flush=True)
            _report_ends(running)
    finally:
        for part in launching.launched.values():
            part.kill()
    print("\nStopped.")


def _welcome(running: capstone.Capstone) -> str:
    lines = [
        *(f"  {name:<15} {part.url}" for name, part in running.parts.items()),
        "\nIn another terminal, talk to the host:",
        f"  workbook chat --agent {running.url}",
        "Or run `workbook app` and give it that URL.",
        "\nThese are recorded, in this order (the last one answers the agent's question):",
        *(f"  {prompt}" for prompt in capstone.PROMPTS),
        "\nTo add an agent or a server, edit these. Your edits stay for the next start.",
        f"  {running.registry}\n  {running.config}",
        "\nCtrl-C ends everything.",
    ]
    return "\n".join(lines)


def _report_ends(running: capstone.Capstone) -> None:
    alive = dict(running.parts)
    while True:
        time.sleep(0.5)
        for name in [name for name, part in alive.items() if not part.running]:
            del alive[name]
            print(f"{name} has ended. Its log is {course.log_file(name)}", flush=True)
