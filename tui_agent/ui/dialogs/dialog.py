"""A modal screen that a worker can wait on, and be cancelled in."""

import asyncio
from typing import Any, Generic, TypeVar

from textual.app import App
from textual.binding import Binding
from textual.screen import ModalScreen

from tui_agent.ui.dialogs import leftovers

T = TypeVar("T")


class Dialog(ModalScreen[None], Generic[T]):
    """Textual's `push_screen_wait` leaves the screen up when cancelled, and `dismiss` pops whichever is on top."""

    BINDINGS = [Binding("escape", "close", "Close")]

    def __init__(self) -> None:
        super().__init__()
        self._outcome: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    async def show(self, app: App[Any]) -> T | None:
        """None if it was closed with no answer."""
        app.push_screen(self)
        try:
            return await self._outcome
        finally:
            self._leave(app)

    def finish(self, outcome: T | None) -> None:
        if not self._outcome.done():
            self._outcome.set_result(outcome)
        self._leave(self.app)

    def on_unmount(self) -> None:
        leftovers.release(self.app)

    def action_close(self) -> None:
        self.finish(None)

    def _leave(self, app: App[Any]) -> None:
        while app.is_running and self in app.screen_stack:
            top = app.screen
            app.pop_screen()
            if isinstance(top, Dialog) and not top._outcome.done():
                top._outcome.set_result(None)
