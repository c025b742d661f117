"""What an approval shows: one command, diff or text, or a list of things that can each be left out."""

from collections.abc import Sequence
from typing import Any

from textual.binding import Binding
from textual.containers import Vertical

from tui_agent.base.changes import Choice
from tui_agent.base.text import fully_visible
from tui_agent.ui.content.diff import Diff
from tui_agent.ui.content.entries import Entry
from tui_agent.ui.content.entry_list import EntryList, Key
from tui_agent.ui.paging.lines import Fragment, Line, Row, styled
from tui_agent.ui.paging.pager import Pager


class Subject(Pager[Key]):
    """As tall as its text, up to a share of the screen."""

    def __init__(self, *entries: Entry) -> None:
        super().__init__(EntryList(*entries))
        self.view.top = self.view.start

    def get_content_height(self, container: Any, viewport: Any, width: int) -> int:
        self.view.width, self.view.height = width - 2, max(3, viewport.height // 3)
        return len(self.view.visible())

    def drawn(self) -> None:
        if isinstance(self.parent, Vertical):
            self.parent.border_subtitle = "↓ more below: arrows scroll" if self.view.has_more_below() else ""


class Checkbox(Entry):
    stacks = bears = True

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice.label)
        self.choice, self.is_chosen = choice, choice.is_chosen

    def lines(self, index: int, width: int) -> Sequence[Line]:
        label = (fully_visible(self.choice.label), "" if self.is_chosen else "strike $muted")
        note = (f"  {self.choice.note}", "$muted" if self.choice.is_chosen else "$warning")
        box = ("[x] ", "$primary") if self.is_chosen else ("[ ] ", "$muted")
        return [styled([label, note], lead=box, hang=("    ", ""), wraps_at_words=True)]


class Checklist(Subject):
    BINDINGS = [Binding("space", "toggle_one", "Leave out"), Binding("left", "step(-1)"), Binding("right", "step(1)")]

    def __init__(self, choices: Sequence[Choice]) -> None:
        self._boxes = [Checkbox(choice) for choice in choices]
        entries = [
            entry for box in self._boxes for entry in (box, *([Diff(box.choice.diff)] if box.choice.diff else []))
        ]
        super().__init__(*entries)
        self._places = [place for place, entry in enumerate(entries) if isinstance(entry, Checkbox)]
        self._at = 0
        self.has_diffs = len(entries) > len(self._boxes)

    @property
    def toggled(self) -> frozenset[int]:
        return frozenset(n for n, box in enumerate(self._boxes) if box.is_chosen != box.choice.is_chosen)

    def gutter_for(self, place: tuple[Key, int], row: Row) -> Fragment:
        return (
            ("▶", "$primary")
            if place[0][0] == self._places[self._at] and row.line.text and not row.start
            else (" ", "")
        )

    def action_rows(self, rows: int) -> None:
        """Among diffs, the arrows scroll, and the file that is chosen stays one that is in view."""
        if not self.has_diffs:
            self.action_step(rows)
            return
        super().action_rows(rows)
        first, last = self.shown[0][0][0][0], self.shown[-1][0][0][0]
        in_view = [n for n, place in enumerate(self._places) if first - 1 <= place <= last]
        self._at = min(max(self._at, in_view[0]), in_view[-1])
        self.draw()

    def action_top(self) -> None:
        self.action_step(-len(self._boxes))

    def action_follow(self) -> None:
        self._at = len(self._boxes) - 1
        super().action_follow()

    def action_step(self, step: int) -> None:
        self._at = min(max(self._at + step, 0), len(self._boxes) - 1)
        place = ((self._places[self._at], 0), 0)
        if self.has_diffs:
            self.view.put_on_top(place)
        else:
            self.view.reveal(place)
        self.draw()

    def action_toggle_one(self) -> None:
        self._boxes[self._at].is_chosen ^= True
        self.draw()
