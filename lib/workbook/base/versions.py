"""Installed packages, held against the course's pins."""

from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from packaging.requirements import Requirement

from workbook.errors import WorkbookError

DISTRIBUTION = "mcp-a2a-workbook"
SDKS = ("mcp", "a2a-sdk", "google-adk", "google-genai", "langchain", "langgraph")


class Skew(NamedTuple):
    package: str
    found: str
    wanted: str

    def __str__(self) -> str:
        return (
            f"{self.package}: found {self.found}, but the course is written for {self.wanted}. "
            f"Repair: pip install {self.package}=={self.wanted}"
        )


def skews(only: tuple[str, ...] = ("",)) -> Iterator[Skew]:
    """Packages that differ from their pins, among those whose pin starts as one of `only`."""
    for line in metadata.requires(DISTRIBUTION) or []:
        if not line.startswith(only):
            continue
        pin = Requirement(line)
        if pin.marker and not pin.marker.evaluate({"extra": ""}):
            continue
        wanted = str(pin.specifier).removeprefix("==")
        try:
            found = metadata.version(pin.name)
        except metadata.PackageNotFoundError:
            found = "nothing"
        if found != wanted:
            yield Skew(pin.name, found, wanted)


def require_supported_sdks() -> None:
    """Another major version of an SDK would fail later, with an import error that hides why."""
    for skew in skews(tuple(f"{name}==" for name in SDKS)):
        if skew.found.split(".")[0] != skew.wanted.split(".")[0]:
            raise WorkbookError(f"{skew}\nThen restart the kernel.")
