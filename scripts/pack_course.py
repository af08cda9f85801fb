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
        course_files = runpy.run_path(str(root / "lib/workbook/course_files.py"))["course_files"]
        for name in course_files(root):
            build_data["force_include"][str(root / name)] = f"workbook_course/{name}"
