"""Who has the keyboard: the screen, a command in the output pane, or a program that has the whole terminal."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App

from tui_agent.base.events import CommandPrinted, CommandWaiting, Event, innermost
from tui_agent.base.messages import Run
from tui_agent.base.terminal import USUAL_SIZE, Size
from tui_agent.base.text import without_escapes
from tui_agent.ui.keyboard.handover import Handover
from tui_agent.ui.keyboard.keys import keystroke
from tui_agent.ui.keyboard.terminal import TerminalDriver
from tui_agent.ui.standing import Standing

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

WAY_BACK = "ctrl+t"
# A command that reads lines has no use for these. A full-screen program gets them all.
SCREENS_KEYS = ("escape", "pageup", "pagedown", "f1", "ctrl+q", "ctrl+o", "ctrl+g", "ctrl+p", "ctrl+s", "ctrl+z")
LINE_ENDS = (b"\r", b"\n", b"\x03", b"\x04")
SETTLE = 0.06  # Seconds for the pane to grow. Some programs miss a resize that comes close behind another.
STARTING = 0  # In place of the number of the user's command, until it has one.


class Typist:
    def __init__(
        self,
        app: App[Any],
        standing: Standing,
        agent: Callable[[], "Agent"],
        on_end: Callable[[str], None],
    ) -> None:
        """`on_end` is given what was typed and never reached the command."""
        self._app, self._standing, self._agent, self._on_end = app, standing, agent, on_end
        self.number: int | None = None
        self._early = b""
        self._is_mid_line = self._is_secret = False
        self._was_in_front = self._needs_enter = False
        self._pane_size: Size | None = None
        self._fitting: asyncio.TimerHandle | None = None
        self._handover: Handover | None = None

    @property
    def is_on(self) -> bool:
        return self.number is not None

    @property
    def note(self) -> str:
        if self.number != STARTING and not self._run:
            return "The command ended"
        return "Typing a secret" if self._is_secret else "Typing to it"

    @property
    def is_to_a_screen(self) -> bool:
        return bool(self._run and self._run.is_drawing)

    @property
    def has_terminal(self) -> bool:
        return bool(self._handover)

    def start(self, number: int = STARTING) -> None:
        self.number, self._is_mid_line = number, True
        self._is_secret = number in self._standing.waiting and self._standing.waiting[number].is_secret
        self._was_in_front = False
        self._update()

    def stop(self) -> None:
        if not self.is_on:
            return
        self._take_terminal_back()
        if self._run and self.number not in self._standing.own:
            self._resize(USUAL_SIZE)
        early, self._early, self.number = self._early, b"", None
        self._on_end(without_escapes(early.replace(b"\r", b"\n")))

    def take(self, event: events.Key | events.Paste) -> bool:
        """False if it is not for a command."""
        if self.is_on:
            self._update()  # The command may have ended within this frame.
        key = event.key if isinstance(event, events.Key) else ""
        if not self.is_on or key == WAY_BACK or (key in SCREENS_KEYS and not self.is_to_a_screen):
            return False
        self._send(keys := keystroke(event))
        self._is_mid_line = not keys.endswith(LINE_ENDS)
        self._is_secret &= self._is_mid_line
        self._update()
        return True

    def follow(self, event: Event) -> None:
        match innermost(event):
            case CommandWaiting(self.number, is_secret=is_secret):
                self._is_secret = is_secret
            case CommandPrinted(self.number) if self._handover:
                self._handover.catch_up()
        if self.is_on:
            self._update()

    def fit(self, pane_size: Size) -> None:
        """Hears of every change in the pane's size, and so in the terminal's."""
        self._pane_size = pane_size
        if self.is_on:
            self._update()

    @property
    def _run(self) -> Run | None:
        return self._standing.live.get(self.number or STARTING)

    def _update(self) -> None:
        if self.number == STARTING:
            self._find_users_command()
        elif not (run := self._run):
            # Keys are swallowed until Enter, or the rest of a password would land in the prompt.
            if not (self._is_mid_line and (self._needs_enter or self._is_secret)):
                self.stop()
        elif self._was_in_front and run.state == "background" and run.number in self._standing.own:
            self.stop()
        else:
            self._was_in_front = run.state == "running"
            self._needs_enter = not run.is_drawing and run.number not in self._standing.own
            self._give_room(run)

    def _find_users_command(self) -> None:
        in_front = (run for run in self._standing.live.values() if run.state == "running")
        if run := next((run for run in in_front if run.number in self._standing.own), None):
            early, self._early = self._early, b""
            self.start(run.number)
            self._send(early)
        elif self._standing.busy_since is None or self._standing.is_in_a_turn:
            self.stop()

    def _give_room(self, run: Run) -> None:
        """The model's programs never reach the real terminal, as their escapes could do anything there."""
        driver, screen, is_own = self._app._driver, run.screen, run.number in self._standing.own
        is_whole = is_own and screen and run.is_drawing and screen.takes_keys
        if not (is_whole and screen and self._handover and self._handover.start == screen.start):
            self._take_terminal_back()
        if is_whole and isinstance(driver, TerminalDriver):
            self._resize(Size(*self._app.size))
            self._handover = self._handover or Handover(self._app, driver, run, self._send)
        elif run.is_drawing and (is_whole or not is_own):
            self._fitting = self._fitting or asyncio.get_running_loop().call_later(SETTLE, self._fit_to_pane)

    def _fit_to_pane(self) -> None:
        self._fitting = None
        if self.is_to_a_screen and self._pane_size and not self._handover:
            self._resize(self._pane_size)

    def _take_terminal_back(self) -> None:
        if self._handover:
            self._handover.close()
            self._handover = None

    def _send(self, keys: bytes) -> None:
        if self.number == STARTING:
            self._early += keys
        elif keys and (run := self._run):
            self._app.run_worker(self._agent().type_to(run.number, keys), description="type")

    def _resize(self, size: Size) -> None:
        if (run := self._run) and size != (run.size or USUAL_SIZE):
            self._app.run_worker(self._agent().resize_command(run.number, size), description="resize")
