"""A question of yes or no about what the user has just asked for."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from tui_agent.base.text import visible
from tui_agent.ui.dialogs.dialog import Dialog


class Confirmation(Dialog[bool]):
    BINDINGS = [Binding("y,enter", "agree", "Yes"), Binding("n", "close", "No")]

    def __init__(self, question: str, note: str) -> None:
        super().__init__()
        self._question, self._note = question, note

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title, box.border_subtitle = Content(self._question), "y yes · n no"
            yield Static(Content(visible(self._note)), classes="note")

    def action_agree(self) -> None:
        self.finish(True)
