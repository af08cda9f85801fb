"""`workbook upgrade`: bring a clone up to date, and keep the learner's edits."""

from workbook.base import course
from workbook.cli.delivery import clone
from workbook.errors import WorkbookError


def main() -> None:
    if not (course.root() / "lib" / "workbook").is_dir() or not (course.root() / ".git").exists():
        raise WorkbookError(
            "This course is not a clone. Install the new version, and run: workbook lab DIR"
        )
    for line in clone.upgrade(course.root()):
        print(line)
