"""Shows text over the whole screen."""

from textual.app import ComposeResult
from textual.binding import Binding

from tui_agent.ui.content.entries import Entry
from tui_agent.ui.content.entry_list import EntryList, Key
from tui_agent.ui.dialogs.dialog import Dialog
from tui_agent.ui.paging.pane import Pane


class ViewerPane(Pane[Key]):
    def __init__(self, title: str, document: EntryList) -> None:
        super().__init__(document)
        self._title = title
        self.view.top = self.view.start

    def drawn(self) -> None:
        self.label(self._title, "/ search · esc close")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "maximise" and super().check_action(action, parameters)


class Viewer(Dialog[None]):
    BINDINGS = [Binding("q,f1", "close", "Close")]

    def __init__(self, title: str, *entries: Entry, document: EntryList | None = None) -> None:
        super().__init__()
        self.pane = ViewerPane(title, document or EntryList(*entries))

    def compose(self) -> ComposeResult:
        yield self.pane
