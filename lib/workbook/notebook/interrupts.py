"""Make Interrupt stop a cell that uses `await`.

ipykernel queues the cancellation without waking the event loop, so nothing happens until the wait
is over. It also lets blocking code in such a cell run on.
"""

import asyncio
import signal
import threading
from types import FrameType

from workbook.base.deadline import signal_main_thread

PATIENCE_SECONDS = 0.3


def stop_this_task_on_interrupt() -> None:
    """Call as an `await` cell starts. ipykernel puts the usual handler back when the cell ends."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        return  # a cell with no await, which KeyboardInterrupt stops
    if threading.current_thread() is not threading.main_thread():
        return
    try:
        cell = asyncio.current_task()
    except RuntimeError:
        return
    if cell is None:
        return
    loop, cancelled = cell.get_loop(), threading.Event()
    cancelled.set()

    def cancel() -> None:
        cancelled.set()
        cell.cancel()

    def insist() -> None:
        while not cancelled.wait(PATIENCE_SECONDS):
            signal_main_thread()

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        running = asyncio.current_task(loop)
        if running is cell:
            raise KeyboardInterrupt
        if cancelled.is_set():
            cancelled.clear()
            loop.call_soon_threadsafe(cancel)
            threading.Thread(target=insist, daemon=True).start()
        elif running:  # another task blocks the loop. KeyboardInterrupt in it would end the loop.
            raise asyncio.CancelledError

    signal.signal(signal.SIGINT, on_interrupt)
