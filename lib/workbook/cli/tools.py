"""`workbook tools`: connect to every server in a config, and list the tools."""

import asyncio
import logging
import os
import signal
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbook.base import course
from workbook.base.screen import say
from workbook.hosts.config import load_config
from workbook.hosts.servers import PooledTool, ServerPool

SUMMARY_LENGTH = 100


def main(config: Path) -> int:
    loaded = load_config(config)
    log_to_file()
    pool = ServerPool(loaded)
    with ctrl_c_exits():
        asyncio.run(_list(pool))
    if loaded.disabled:
        say(f"Disabled: {', '.join(loaded.disabled)}", "dim")
    return 1 if pool.failures else 0


@contextmanager
def ctrl_c_exits() -> Iterator[None]:
    """At once, while servers start or stop. Each one's relay then ends it."""
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def log_to_file() -> None:
    """The SDKs log tracebacks for faults that the pool already reports in a line."""
    logging.basicConfig(filename=course.log_file("workbook.client"), filemode="w", encoding="utf-8")


def report_failures(pool: ServerPool) -> None:
    for server, cause in pool.failures.items():
        say(f"{server} failed: " + cause.replace("\n", "\n    "), "red", aside=True)


async def _list(pool: ServerPool) -> None:
    async with pool:
        for row in pool.status():
            if row["server"] not in pool.failures:
                say(f"{row['server']} ({row['transport']})", "bold")
                own = [_line(each) for each in pool.tools.values() if each.server == row["server"]]
                say("\n".join(own) or "  no tools")
        report_failures(pool)
        say(repr(pool))


def _line(pooled: PooledTool) -> str:
    summary = textwrap.shorten(pooled.tool.description or "", SUMMARY_LENGTH, placeholder=" ...")
    return f"  {pooled.name:<24} {summary}".rstrip()
