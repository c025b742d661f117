"""Shares the event loop between long work and the keyboard, and keeps Esc from what must not be cut short."""

import asyncio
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
    """A cancellation that comes meanwhile takes effect once the work is done."""
    task, is_cancelled = asyncio.ensure_future(work), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            is_cancelled = True
    result = task.result()
    if is_cancelled:
        raise asyncio.CancelledError
    return result


class Ration:
    """Spaces out a chore whose cost grows with the project, so that it takes one part in `SHARE` of the time."""

    SHARE = 25

    def __init__(self, shortest_pause: float = 0) -> None:
        self._shortest_pause = shortest_pause
        self._due_at = 0.0

    @property
    def wait(self) -> float:
        """Seconds until it may be done again."""
        return max(0, self._due_at - time.monotonic())

    def spend(self, seconds: float) -> None:
        self._due_at = time.monotonic() + max(self._shortest_pause, seconds * self.SHARE)
