"""What the set-up call changes in a notebook's kernel."""

import logging
import sys
from collections import Counter
from functools import cache
from types import TracebackType
from typing import Any

from IPython import get_ipython
from IPython.display import display

from workbook import course
from workbook.cell_servers import server_magic
from workbook.display import note
from workbook.errors import WorkbookError, describe, first_cause
from workbook.gateway.advice import advice_for
from workbook.gateway.choice import shared_gateway
from workbook.gateway.misses import MISS
from workbook.traffic import view


@cache
def prepare() -> None:
    shell: Any = get_ipython()
    if shell is None:
        return
    show_real_errors(shell)
    shell.register_magic_function(server_magic, "cell", "server")
    shell.events.register("pre_run_cell", _before_cell)
    shell.events.register("post_run_cell", _after_cell)

    # Stdio clients hand this descriptor to their servers, and some kernels have none.
    descriptor = course.log_file("stderr").open("ab")
    sys.stderr.fileno = descriptor.fileno  # type: ignore[method-assign]

    # Being first also keeps the SDKs from installing their own, much louder, handlers.
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: not _about_a_miss(record))
    logging.basicConfig(format="%(name)s: %(message)s", handlers=[handler])


def show_real_errors(shell: Any) -> None:
    """IPython only prints an exception group, so nbmake takes the cell for a success."""
    shell.set_custom_exc((Exception, BaseExceptionGroup), _show_error)


def _show_error(
    shell: Any, kind: type, error: BaseException, trace: TracebackType, tb_offset: int | None = None
) -> None:
    error = first_cause(error)
    if miss := _take_miss():
        error = WorkbookError(miss)
    elif advice := advice_for(error):
        error = WorkbookError(advice)

    if isinstance(error, WorkbookError):
        lines = course.shorten(str(error)).splitlines()
    else:
        lines = shell.InteractiveTB.structured_traceback(
            type(error), error, error.__traceback__, tb_offset=tb_offset
        )
    shell._showtraceback(type(error), error, lines)


def _take_miss() -> str | None:
    miss = shared_gateway().first_miss(since=0)
    shared_gateway().misses.clear()
    return miss


def _about_a_miss(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return MISS in record.getMessage() or (error is not None and MISS in describe(error))


def _before_cell(info: object) -> None:
    view.mark()
    shared_gateway().misses.clear()
    shared_gateway().replayed.clear()


def _after_cell(result: object) -> None:
    for model, count in Counter(shared_gateway().replayed).items():
        turns = "1 model turn" if count == 1 else f"{count} model turns"
        display(note(f"{turns} replayed from a recording of {model}."))
    if miss := _take_miss():  # an agent met it, and the cell itself did not fail
        print(miss, file=sys.stderr)
