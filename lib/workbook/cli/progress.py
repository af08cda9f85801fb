"""`workbook progress`: exercises passed, by lesson."""

from rich.console import Console
from rich.table import Table

from workbook.base import course
from workbook.checking import progress


def main() -> None:
    passed, warning = progress.read()
    table = Table("lesson", "passed", "still to do", box=None)
    done = total = 0
    for notebook in course.lessons():
        exercises = progress.exercises_in(notebook)
        left = [name for name in exercises if name not in passed.get(notebook.stem, [])]
        score = len(exercises) - len(left)
        style = None if left else "green"
        table.add_row(notebook.stem, f"{score} of {len(exercises)}", ", ".join(left), style=style)
        done, total = done + score, total + len(exercises)
    console = Console(markup=False, highlight=False)
    if warning:
        console.print(warning, style="yellow")
    console.print(table, f"\n{done} of {total} exercises passed.")
