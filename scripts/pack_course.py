"""The build hook that puts the course in the wheel, without the files that git ignores."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackCourse(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # that installation reads the course from the clone
            return
        root = Path(self.root)
        listing = runpy.run_path(str(root / "lib/workbook/cli/delivery/course_files.py"))
        for name in listing["course_files"](root):
            build_data["force_include"][str(root / name)] = f"workbook_course/{name}"
