"""What stands between a host and a stdio server that has this name and this log file."""

from collections.abc import Callable
from pathlib import Path

lazy from mcp import StdioServerParameters

type Tap = Callable[[StdioServerParameters, str, Path], StdioServerParameters]

default: Tap | None = None  # the workbook's own entry points put the relay here
