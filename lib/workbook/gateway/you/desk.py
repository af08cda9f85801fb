"""A folder where a gateway leaves a turn, for a `workbook chat` in any terminal to answer."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import FileLock, Timeout

from workbook.base import course
from workbook.base.keeping import write_whole
from workbook.errors import WorkbookError
from workbook.gateway.conversation import Conversation, GatewayError, Part

POLL_SECONDS = 0.03


def hand_in(conversation: Conversation) -> Part | None:
    """The answer, or None if no chat is waiting for one."""
    turn = course.private_folder(".you") / f"{secrets.token_hex(8)}.turn"
    reply = turn.with_suffix(".reply")
    if not _is_attended():
        return None
    write_whole(turn, json.dumps(conversation).encode())
    try:
        while _is_attended() and not reply.exists():
            time.sleep(POLL_SECONDS)
        part: Part = json.loads(reply.read_bytes())
    except FileNotFoundError:
        raise GatewayError("The chat ended before you had taken the model's turn.") from None
    finally:
        turn.unlink(missing_ok=True)
        reply.unlink(missing_ok=True)
    if "error" in part:
        raise GatewayError(part["error"])
    return part


async def attend(play: Callable[[Conversation], Part]) -> None:
    """Until it is cancelled. A second chat waits for the first one's answer to end."""
    try:
        folder, lock = course.private_folder(".you"), _lock()
    except WorkbookError:  # work/ cannot be written, so no gateway could leave a turn
        return
    try:
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire()
                for stale in [*folder.glob("*.turn"), *folder.glob("*.reply")]:
                    stale.unlink(missing_ok=True)  # a gateway was killed while it waited
            await asyncio.sleep(0 if lock.is_locked else POLL_SECONDS)
        while True:
            for turn in folder.glob("*.turn"):
                conversation = json.loads(turn.read_bytes())
                turn.unlink()
                await asyncio.sleep(POLL_SECONDS)  # so that what led to it is printed first
                try:
                    part = play(conversation)
                except GatewayError as error:
                    part = {"error": str(error)}
                write_whole(turn.with_suffix(".reply"), json.dumps(part).encode())
            await asyncio.sleep(POLL_SECONDS)
    finally:
        lock.release()


def _lock() -> FileLock:
    return FileLock(course.private_folder(".you") / "attended", timeout=0)


def _is_attended() -> bool:
    try:
        with _lock():
            return False
    except Timeout:
        return True
