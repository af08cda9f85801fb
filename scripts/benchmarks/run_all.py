"""Each lesson's Run All on replay, with the kernel's start and end."""

import asyncio
import time

import lessons
from benchmarks import report
from workbook.base import course


async def run() -> None:
    timings = {}
    for path in course.lessons():
        started = time.perf_counter()
        await asyncio.to_thread(lessons.run, lessons.read(path))
        timings[path.stem] = time.perf_counter() - started
        report(f"Run All, {path.stem}", [timings[path.stem]])
    report("Run All, the median lesson", list(timings.values()))
