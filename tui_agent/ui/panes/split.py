"""Decides how much room the output pane gets, from what is happening. app.tcss has the sizes."""

import asyncio
from collections.abc import Callable
from typing import Literal

from tui_agent.base.events import CommandChanged, CommandWaiting, Delta, Event, Inner, TurnEnded, TurnStarted

Share = Literal["empty", "aside", "resting", "active", "visited"]
WORTH_WATCHING = 0.4  # Seconds. The panes would jump about for commands that are quicker.


class Split:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.fixed: Share | None = None
        self.has_output = self.is_visited = self.is_asking = False
        self._is_active = False
        self._running: dict[int, asyncio.TimerHandle] = {}

    @property
    def share(self) -> Share:
        if self.fixed or not self.has_output:
            return self.fixed or "empty"
        if self.is_visited or self.is_asking:
            return "visited" if self.is_visited else "aside"
        return "active" if self._is_active else "resting"

    def follow(self, event: Event) -> None:
        """Output stays open until there is something newer to read."""
        match event:
            case Inner(_, CommandChanged() | CommandWaiting() | Inner() as inner):
                self.follow(inner)
            case CommandChanged(run, call_id) if run.state == "running" and call_id:
                self._running[run.number] = asyncio.get_running_loop().call_later(WORTH_WATCHING, self.open)
            case CommandChanged(run) if run.state == "running":
                self.open()
            case CommandChanged(run) if run.number in self._running:
                self._running.pop(run.number).cancel()
            case CommandWaiting():
                self.open()
            case Delta("text") | TurnStarted() | TurnEnded() if self._is_active:
                self._is_active = False
                self._on_change()

    def open(self) -> None:
        self._is_active = True
        self._on_change()
