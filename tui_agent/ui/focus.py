"""Moves the focus between the prompt, the panes and a running command."""

from typing import Any

from textual.app import App
from textual.widget import Widget

from tui_agent.ui.keyboard.typist import Typist
from tui_agent.ui.panes.deck import Deck
from tui_agent.ui.prompt.prompt import Prompt


class Focus:
    def __init__(self, app: App[Any], prompt: Prompt, deck: Deck, typist: Typist) -> None:
        self._app, self._prompt, self._deck, self._typist = app, prompt, deck, typist

    def go_to(self, widget: Widget) -> None:
        screen = self._app.screen_stack[0]
        if screen.maximized and widget not in (screen.maximized, self._prompt):
            screen.minimize()
        self._deck.bring_into_view(widget)
        screen.set_focus(widget, scroll_visible=False)

    def leave_pane(self) -> None:
        self._app.screen.minimize()
        self.go_to(self._prompt)

    def visit(self, pane: Widget) -> None:
        """And back, if it is there already."""
        self._typist.stop()
        if self._app.focused is pane:
            self.leave_pane()
        else:
            self.go_to(pane)

    def type_to_command(self) -> None:
        self.go_to(self._deck.output)
        self._deck.output.start_typing()
        self._deck.share_room()

    def offer_to_users_command(self) -> None:
        """One that had to wait its turn does not take the keyboard from a user who is busy with something else."""
        if not self._typist.is_on and self._app.focused is self._prompt and not self._prompt.text:
            self.go_to(self._deck.output)
            self._typist.start()

    def end_typing(self, unread: str) -> None:
        if self._app.screen_stack and self._app.screen_stack[0].focused is self._deck.output:
            self.go_to(self._prompt)
        self._prompt.put_in_front(unread)
        self._deck.output.changed()
