"""Shares the event loop between long work and the keyboard, and keeps Esc from what must not be cut short."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

SLICE = 0.004  # Seconds of work between pauses.
PAUSE = 0.001  # One turn of the loop is not enough: a key needs several, and two other threads, to reach the screen.


class Pacer:
    def __init__(self) -> None:
        self._paused_at = time.thread_time()

    def is_due(self) -> bool:
        """True once for each slice of work, however much waiting lies between its parts."""
        if is_due := time.thread_time() - self._paused_at > SLICE:
            self._paused_at = time.thread_time()
        return is_due

    async def give_way(self) -> None:
        if self.is_due():
            await asyncio.sleep(PAUSE)


async def uninterrupted(work: Awaitable[T]) -> T:
    """Ignores any cancellation that comes meanwhile."""
    task = asyncio.ensure_future(work)
    while not task.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()
