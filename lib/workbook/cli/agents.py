"""`workbook agents`: the agents in a registry, and those that could not be reached."""

import asyncio
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from workbook.base.screen import printable
from workbook.hosts.discovery import discover, read_registry, usable_interfaces


def main(registry: Path) -> int:
    roster = asyncio.run(discover(read_registry(registry)))
    table = Table("agent", Column("url", no_wrap=True), "A2A", "skills", "description", box=None)
    for name, card in roster.cards.items():
        interface, skills = usable_interfaces(card)[0], ", ".join(s.name for s in card.skills)
        row = name, interface.url, interface.protocol_version, skills, card.description
        table.add_row(*map(printable, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if roster.cards:
        console.print(table, "")
    for failure in roster.unreachable:
        console.print(printable(f"Unreachable: {failure}"), style="yellow", soft_wrap=True)
    console.print(f"{len(roster.cards)} found, {len(roster.unreachable)} unreachable.")
    return 1 if roster.unreachable else 0
