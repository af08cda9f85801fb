"""A time limit that also stops code which never yields to the event loop."""

import _thread
import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from types import FrameType


class Overdue(BaseException):
    """Not an Exception, so that an `except Exception` in the stuck code cannot swallow it."""


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        with _interrupt_if_blocked(seconds):
            async with asyncio.timeout(seconds) as limit:
                yield
    except TimeoutError:
        if limit.expired():
            raise Overdue from None
        raise


def signal_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # a real signal also ends a time.sleep()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


@contextmanager
def _interrupt_if_blocked(seconds: float) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread receives signals
        return
    overdue = threading.Event()

    def interrupt() -> None:
        overdue.set()
        signal_main_thread()

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        if overdue.is_set():
            if asyncio.current_task():  # raised anywhere else, it would end the event loop
                raise Overdue
        elif callable(usual):
            usual(number, frame)

    usual = signal.signal(signal.SIGINT, on_interrupt)
    watchdog = threading.Timer(seconds + 0.5, interrupt)
    watchdog.start()
    # A loop that still turns calls the watchdog off, and asyncio's own timeout does the work.
    call_off = asyncio.get_running_loop().call_later(seconds, watchdog.cancel)
    try:
        yield
    finally:
        call_off.cancel()
        watchdog.cancel()
        signal.signal(signal.SIGINT, usual)
