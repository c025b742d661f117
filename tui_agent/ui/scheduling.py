"""Keeps the screen from doing work that is already out of date."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from textual.dom import DOMNode
from textual.widget import Widget


class Throttle:
    """Limits how often something is drawn, with no timer while nothing changes."""

    def __init__(self, widget: Widget, draw: Callable[[], object], seconds: float) -> None:
        self._widget, self._draw, self._seconds = widget, draw, seconds
        self._timer: asyncio.TimerHandle | None = None
        self._drawn_at = 0.0

    def ask(self) -> None:
        """Any number of requests share one frame."""
        if not self._timer:
            delay = self._drawn_at + self._seconds - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def drawn(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._drawn_at = None, time.monotonic()

    def _fire(self) -> None:
        self.drawn()
        if self._widget.is_running:
            self._draw()


def restart(node: DOMNode, group: str, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
    """For background work of which only the latest counts, such as a search while its text is typed."""
    # Given a coroutine instead, a worker that is cancelled before it starts prints a warning over the screen.
    job: Any = partial(work, *arguments)
    node.run_worker(job, group=group, exclusive=True, description=group)
