"""A modal screen that a worker can wait on, and be cancelled in."""

import asyncio
from typing import Any, Generic, TypeVar

from textual._styles_cache import StylesCache
from textual.app import App
from textual.binding import Binding
from textual.screen import ModalScreen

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
        _release_leftovers(self.app)

    def action_close(self) -> None:
        self.finish(None)

    def _leave(self, app: App[Any]) -> None:
        while app.is_running and self in app.screen_stack:
            top = app.screen
            app.pop_screen()
            if isinstance(top, Dialog) and not top._outcome.done():
                top._outcome.set_result(None)


def _release_leftovers(app: App[Any]) -> None:
    """Drops the references by which Textual would keep every closed dialog, and all that it drew, in memory."""
    StylesCache.get_inner_outer.cache_clear()  # It is keyed by each widget's cache of rendered rows.
    for watchers in getattr(app, "__watchers", {}).values():  # Each text box watches the theme.
        watchers[:] = [(node, callback) for node, callback in watchers if node.is_attached]
