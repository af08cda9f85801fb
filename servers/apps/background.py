"""One event loop that outlives every rerun of the page. Connections and answers live on it."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()


def start[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    """Call `.result()` on the future to wait for it, or `.cancel()` to stop it."""
    return asyncio.run_coroutine_threadsafe(work, loop)
