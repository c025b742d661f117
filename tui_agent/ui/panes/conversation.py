"""The conversation pane."""

from dataclasses import dataclass

from textual.binding import Binding
from textual.message import Message

from tui_agent.base.messages import Run
from tui_agent.base.text import one_line
from tui_agent.ui.clipboard import copy
from tui_agent.ui.content.card import Card
from tui_agent.ui.content.entries import Entry, Prose, caption
from tui_agent.ui.content.entry_list import EntryList, Key
from tui_agent.ui.content.transcript import Transcript
from tui_agent.ui.dialogs.viewer import Viewer
from tui_agent.ui.paging.lines import BLANK, Fragment, Line, Row, styled
from tui_agent.ui.paging.pane import Pane

TIPS = {
    "@file": "attach a file or an image",
    "!command": "run a command yourself",
    "/model": "choose a model; / lists the rest",
    "F1": "every key",
}


class Welcome(Entry):
    def lines(self, index: int, width: int) -> list[Line]:
        tips = (styled([(f"{key:10}", "$primary"), (tip, "$muted")]) for key, tip in TIPS.items())
        return [BLANK, styled([("What shall we work on?", "bold")]), caption(self.text), BLANK, *tips]


class ConversationPane(Pane[Key]):
    BINDINGS = [
        Binding("left_square_bracket", "step(-1)", "Message", key_display="[ ]"),
        Binding("right_square_bracket", "step(1)", "Next message", show=False),
        Binding("enter", "open", "Open"),
        Binding("space", "fold", "Fold", show=False),
        Binding("z", "fold_reasoning", "Fold all reasoning", show=False),
        Binding("y", "copy", "Copy"),
        Binding("c", "copy_code", "Copy code"),
    ]

    @dataclass
    class RunOpened(Message):
        run: Run

    def __init__(self, folder: str) -> None:
        self._welcome = EntryList(Welcome(folder))
        super().__init__(self._welcome, id="conversation")
        self.transcript = Transcript()
        self._cursor: int | None = None
        self._last_copied: tuple[Entry, int] | None = None

    def draw(self) -> None:
        self.view.document = self.transcript if self.transcript.entries else self._welcome
        super().draw()

    def drawn(self) -> None:
        has_unseen = any(self.gutter_for(*shown)[0] == "┊" for shown in self.shown) if self.transcript.fates else False
        self.label("Conversation", "┊ the model no longer sees this" if has_unseen else "")

    def gutter_for(self, place: tuple[Key, int], row: Row) -> Fragment:
        index, entries = place[0][0], self.transcript.entries
        if index >= len(entries) or (row.line is BLANK and place == ((index, 0), 0)):
            return " ", ""
        if self.has_focus and index == self._current:
            return "▎", "$primary"
        number = entries[index].number
        is_unseen = number is not None and self.transcript.fates.get(number, "kept") not in ("kept", "pinned")
        return ("┊", "$warning") if is_unseen else (" ", "")

    def found(self, place: tuple[Key, int]) -> None:
        self._cursor = place[0][0]

    def clicked(self, place: tuple[Key, int], times: int) -> None:
        self._cursor = place[0][0]
        if times == 2:
            self.action_open()
        self.draw()

    def action_follow(self) -> None:
        self._cursor = None
        super().action_follow()

    def action_top(self) -> None:
        self._cursor = 0
        super().action_top()

    def action_step(self, step: int) -> None:
        if entries := self.transcript.entries:
            further = range(self._current + step, len(entries) if step > 0 else -1, step)
            self._cursor = next((index for index in further if entries[index].can_be_chosen), self._current)
            self.view.reveal(((self._cursor, 0), 1))
            self.draw()

    def action_open(self) -> None:
        if isinstance(entry := self._entry, Card) and (run := entry.run or (entry.result and entry.result.run)):
            self.post_message(self.RunOpened(run))
        elif isinstance(entry, Card) and (inside := self.transcript.inside(entry)):
            self.run_worker(Viewer(one_line(entry.text, 60), document=inside).show(self.app))
        else:
            self.action_fold()

    def action_fold(self) -> None:
        if entry := self._entry:
            self._cursor = self._current
            entry.toggle()
            self.view.reveal(((self._cursor, 0), 1))
            self.draw()

    def action_fold_reasoning(self) -> None:
        self.transcript.fold_reasoning(not self.transcript.folds_reasoning)
        self.draw()

    def action_copy(self) -> None:
        if entry := self._entry:
            copy(self.app, entry.text, entry.noun)

    def action_copy_code(self) -> None:
        """Each press takes the message's next code block."""
        entry = self._entry
        if not isinstance(entry, Prose) or not (blocks := entry.code_blocks()):
            self.notify("This message has no code block.", timeout=2)
            return
        index = (self._last_copied[1] + 1) % len(blocks) if self._last_copied and self._last_copied[0] is entry else 0
        self._last_copied = entry, index
        copy(self.app, blocks[index], f"code block {index + 1} of {len(blocks)}")

    @property
    def _current(self) -> int:
        """The entry that keys act on: the chosen one, or the nearest to it in view."""
        first, last = (self.shown[0][0][0][0], self.shown[-1][0][0][0]) if self.shown else (0, 0)
        index, entries = last if self._cursor is None else min(max(self._cursor, first), last), self.transcript.entries
        return index - 1 if 0 < index < len(entries) and not entries[index].can_be_chosen else index

    @property
    def _entry(self) -> Entry | None:
        entries = self.transcript.entries
        return entries[min(self._current, len(entries) - 1)] if entries else None
