"""Errors that a learner can act on."""


class WorkbookError(Exception):
    """Its message gives the cause and the next step, so it is shown with no traceback."""


def first_cause(error: BaseException) -> BaseException:
    """The real error inside the exception groups that task groups wrap around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def describe(error: BaseException) -> str:
    error = first_cause(error)
    if isinstance(error, WorkbookError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
