"""What the workbook changes in a notebook's kernel."""

import asyncio
import logging
import os
import re
import sys
import traceback
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import TracebackType
from typing import Any

from IPython import get_ipython
from IPython.display import Markdown, display

from workbook.base import course
from workbook.base.output import note
from workbook.base.secrets import known_secrets
from workbook.checking import cell_names
from workbook.checking.answer_errors import in_a_cell
from workbook.errors import WorkbookError, first_cause
from workbook.gateway.advice import advice_for
from workbook.gateway.choice import follow_dot_env, shared_gateway
from workbook.gateway.you import seats
from workbook.gateway.you.cell import Cell
from workbook.notebook import interrupts
from workbook.notebook.cell_servers import server_magic
from workbook.notebook.display import with_private_links
from workbook.traffic import view

INTERRUPTS = (KeyboardInterrupt, asyncio.CancelledError)
# These log a long traceback, and then raise the error.
RAISES_TOO = ("google_adk.google.adk.workflow", "google_adk.google.adk.runners")

_running = ""


def load_ipython_extension(shell: Any) -> None:
    """The part that cannot wait for the set-up cell: a learner may run another cell first."""
    shell.set_custom_exc((Exception, BaseExceptionGroup, *INTERRUPTS), _show_error)
    shell.register_magic_function(server_magic, "cell", "server")
    shell.events.register("pre_run_cell", _before_cell)
    shell.events.register("post_run_cell", _after_cell)


@cache
def prepare() -> None:
    shell: Any = get_ipython()
    if shell is None:
        return
    shell.extension_manager.load_extension(__name__)
    formatter = shell.display_formatter.formatters["text/markdown"]
    formatter.for_type(Markdown, lambda shown: with_private_links(shown.data or "", Path.cwd()))

    shared_gateway().tell = lambda text: display(note(text))

    # Stdio clients hand this descriptor to their servers, and some kernels have none.
    descriptor = course.log_file("stderr").open("ab")
    sys.stderr.fileno = descriptor.fileno  # type: ignore[method-assign]

    # Being first also keeps the SDKs from installing their own, much louder, handlers.
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: not _repeats_a_failure(record))
    handler.addFilter(lambda record: not (record.exc_info and record.name.startswith(RAISES_TOO)))
    logging.basicConfig(format="%(name)s: %(message)s", handlers=[handler])


def _show_error(
    shell: Any, kind: type, error: BaseException, trace: TracebackType, tb_offset: int | None = None
) -> None:
    """IPython only prints an exception group, so nbmake would take the cell for a success."""
    if isinstance(error, SyntaxError) and not _line_in_cell(trace):
        return shell.showsyntaxerror()  # type: ignore[no-any-return]
    error = first_cause(error)
    if words := _in_plain_words(error, trace):
        error = error if isinstance(error, INTERRUPTS) else WorkbookError(words)
        lines = course.presentable(words).splitlines()
    else:
        lines = shell.InteractiveTB.structured_traceback(
            type(error), error, error.__traceback__, tb_offset=tb_offset
        )
        lines = list(map(course.without_secrets, lines))
    error.args = tuple(course.without_secrets(a) if isinstance(a, str) else a for a in error.args)
    shell._showtraceback(type(error), error, lines)


def _in_plain_words(error: BaseException, trace: TracebackType) -> str | None:
    """For an error whose traceback would only hide the cause."""
    if isinstance(error, KeyboardInterrupt) or (isinstance(error, INTERRUPTS) and _was_cancelled()):
        return f"KeyboardInterrupt: you stopped this cell at line {_line_in_cell(trace) or 1}."
    missing = error.name if isinstance(error, NameError) else None
    if missing and (cell := cell_names.where_defined(missing, _running)):
        return f"`{missing}` is not defined yet. First run {cell}."
    own = str(error) if isinstance(error, WorkbookError) else None
    said = _take_failure() or advice_for(error) or course.storage_advice(error) or own
    ended_an_adk_run = type(error.__context__).__name__ == "DynamicNodeFailError"
    if not said and ended_an_adk_run and (raised := in_a_cell(error)):
        return f"The agent's run ended at {raised.place}\n{raised.error}"
    return said


def _line_in_cell(trace: TracebackType) -> int | None:
    frames = traceback.walk_tb(trace)
    return next((n for frame, n in frames if frame.f_globals.get("__name__") == "__main__"), None)


def _was_cancelled() -> bool:
    cell = asyncio.current_task()
    return bool(cell and cell.cancelling())


def _take_failure() -> str | None:
    failure = shared_gateway().first_failure(since=0)
    shared_gateway().failures.clear()
    return failure and course.presentable(failure)


def _repeats_a_failure(record: logging.LogRecord) -> bool:
    """Frameworks log a model's failure at every level, with a traceback. The cell says it once."""
    error = record.exc_info[1] if record.exc_info else None
    said = f"{record.getMessage()} {error and first_cause(error)}"
    openings = (re.split(r"[\n'\"\\]", each.message)[0] for each in list(shared_gateway().failures))
    return any(opening in said for opening in openings) or bool(error and advice_for(error))


def _before_cell(info: Any) -> None:
    global _running
    shell: Any = get_ipython()
    _running = info.raw_cell
    interrupts.stop_this_task_on_interrupt()
    cell_names.cell_starts(shell.user_ns)
    known_secrets.remember(os.environ)
    view.mark(f"[{shell.execution_count - 1}]")
    shared_gateway().failures.clear()
    shared_gateway().replayed.clear()
    if kernel := getattr(shell, "kernel", None):
        seats.running_cell = Cell(kernel)
    with suppress(WorkbookError):  # the next request to the model reports it
        if changed := follow_dot_env():
            display(note(f".env has changed. Model: {changed.summary}"))


def _after_cell(result: Any) -> None:
    shell: Any = get_ipython()
    if isinstance(seat := seats.running_cell, Cell):
        seat.is_running, seats.running_cell = False, None
    cell_names.cell_ended(_running, not (result and result.success), shell.user_ns)
    error = result and result.error_before_exec
    if isinstance(error, IndentationError) and re.match(r" \S", error.text or ""):
        display(note("That line starts with a space. If you removed a #, remove the space too."))
    for model, count in Counter(shared_gateway().replayed).items():
        turns = "1 model turn" if count == 1 else f"{count} model turns"
        display(note(f"{turns} replayed from a recording of {model}."))
    if failure := _take_failure():  # an agent met it, and the cell itself did not fail
        print(failure, file=sys.stderr)
