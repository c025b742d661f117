"""What reaches a user who is looking elsewhere: the terminal's title, its bell and a desktop notification."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textual.app import App

from tui_agent.base.events import (
    BusyChanged,
    CommandChanged,
    CommandPrinted,
    CommandWaiting,
    Event,
    TurnEnded,
    TurnStarted,
)
from tui_agent.base.text import one_line
from tui_agent.ui.keyboard.terminal import TerminalDriver

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

LONG_TURN = 10  # Seconds, after which the end of a turn is worth a notification.
WORKING, JOB, WAITING, DONE, STOPPED = "● Working", "● Job running", "? Waiting", "✓ Done", "✗ Stopped"


class Beacon:
    def __init__(self, app: App[Any], agent: Callable[[], "Agent | None"]) -> None:
        self._app, self._agent = app, agent
        self._state = self._outcome = ""
        self._busy_since: float | None = None
        self._password_given: Callable[[], None] | None = None

    def follow(self, event: Event) -> None:
        match event:
            case BusyChanged(True):
                self._busy_since = self._busy_since or time.monotonic()
            case TurnStarted():
                self._state = WORKING
            case TurnEnded(reason):
                is_over = not (agent := self._agent()) or not agent.awaits_a_job
                self._outcome = STOPPED if reason != "answered" else DONE if is_over else JOB
            case CommandWaiting(is_secret=True) if not self._password_given:
                self._password_given = self.ask("A command wants a password")
            case CommandPrinted() | CommandChanged() if self._password_given:
                self._password_given()
                self._password_given = None
            case BusyChanged(False):
                since, self._busy_since = self._busy_since, None
                self._state = self._outcome
                if since and time.monotonic() - since > LONG_TURN:
                    self._call_user(self._state or DONE, self._task())

    def start_over(self) -> None:
        self._state = self._outcome = ""

    def ask(self, question: str) -> Callable[[], None]:
        """Returns what to call once it is answered."""

        def answered() -> None:
            self._state = before if self._state == WAITING else self._state
            self.show()

        before, self._state = self._state, WAITING
        self.show()
        self._call_user(WAITING, question)
        return answered

    def show(self) -> None:
        if isinstance(driver := self._app._driver, TerminalDriver):
            driver.set_title(" · ".join(filter(None, (self._state, one_line(self._task(), 60) or "tui-agent"))))

    def _task(self) -> str:
        return agent.title if (agent := self._agent()) else ""

    def _call_user(self, state: str, text: str) -> None:
        if not self._app.app_focus:
            self._app.bell()
            if isinstance(driver := self._app._driver, TerminalDriver):
                driver.write(_notification(f"{state[2:]}: {one_line(text, 100)}"))


def _notification(text: str) -> str:
    """Terminals that know both sequences would show it twice. tmux passes it on only in a wrapping."""
    is_777 = os.getenv("VTE_VERSION") or os.getenv("TERM", "").startswith(("foot", "rxvt"))
    sequence = f"\x1b]777;notify;tui-agent;{text}\a" if is_777 else f"\x1b]9;tui-agent: {text}\a"
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if os.getenv("TMUX") else sequence
