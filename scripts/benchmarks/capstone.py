"""Start the capstone, beside starting its programs one after another."""

import os
import socket
import time
from unittest.mock import patch

from benchmarks import report
from benchmarks.reruns import cold_process
from workbook import capstone
from workbook.base import course

ROUNDS = 5


def listens(port: int) -> str:
    socket.create_connection(("127.0.0.1", port)).close()
    return ""


async def run() -> None:
    folder = course.lesson_folder()
    settings = {"WORKBOOK_STANDBY": "off", "AGENT_REGISTRY": str(folder / "registry.json")}
    ours, in_turn = [], []
    with patch.dict(os.environ, settings):
        for _ in range(ROUNDS):
            started = time.perf_counter()
            running = await capstone.start(folder, folder / "workspace")
            ours.append(time.perf_counter() - started)
            await running.stop()
            commands = [[str(course.find(script)), *args] for script, *args in capstone.PROGRAMS]
            in_turn.append(sum(cold_process(command, listens)[1] for command in commands))
    report("start the capstone", ours, in_turn)
