"""Installed where IPython looks for start-up files. It acts only in a course folder."""


def _prepare_for_a_lesson() -> None:
    from pathlib import Path

    from IPython import get_ipython

    shell, here = get_ipython(), Path.cwd()
    in_a_course = any((folder / ".course").is_file() for folder in (here, *here.parents))
    if in_a_course and shell and hasattr(shell, "kernel"):
        shell.extension_manager.load_extension("workbook.notebook.kernel")


_prepare_for_a_lesson()
del _prepare_for_a_lesson
