"""Picks one thing from a list that typing narrows, or asks for one line."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Generic

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from tui_agent.base.data import data
from tui_agent.base.text import one_line, visible
from tui_agent.ui.dialogs.dialog import Dialog, T
from tui_agent.ui.scheduling import restart

MOST_SHOWN = 200
BOX_WIDTH = 90  # As in app.tcss. Labels give way to notes, which may be all that tells two items apart.


@data
class Item(Generic[T]):
    value: T
    label: str
    note: str = ""


class LineInput(Input):
    def __init__(self, placeholder: str, password: bool = False, value: str = "") -> None:
        super().__init__(
            visible(value), select_on_focus=False, placeholder=placeholder, password=password, compact=True
        )
        self.cursor_blink = False

    def on_paste(self, event: events.Paste) -> None:
        event.text = visible(event.text.strip())


class Picker(Dialog[T]):
    BINDINGS = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(
        self,
        title: str,
        items: Sequence[Item[T]],
        hint: str = "enter choose",
        search: Callable[[str], Awaitable[Sequence[Item[T]]]] | None = None,
        other_keys: Sequence[str] = (),
    ) -> None:
        """Without `search`, typing keeps the items whose label or note has every word. `other_keys` choose too."""
        super().__init__()
        self._title, self._hint = title, hint
        self.pressed = ""  # Which of the other keys chose.
        for key in other_keys:
            self._bindings.bind(key, f"choose_with({key!r})", priority=True)
        self._items = items
        self._search = search or self._filter
        self._shown: Sequence[Item[T]] = []
        self._shown_for = ""
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title, box.border_subtitle = Content(one_line(self._title)), f"{self._hint} · esc close"
            yield LineInput("Type to search")
            yield self._list

    def on_mount(self) -> None:
        self._show(self._items)

    def on_input_changed(self, changed: Input.Changed) -> None:
        restart(self, "narrow", self._narrow, changed.value)

    async def on_input_submitted(self, submitted: Input.Submitted) -> None:
        await self._narrow(submitted.value)
        if self._shown:
            self.finish(self._shown[self._list.highlighted or 0].value)

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        if self._shown:
            self.finish(self._shown[selected.option_index].value)

    def action_choose_with(self, key: str) -> None:
        if self._shown:
            self.pressed = key
            self.finish(self._shown[self._list.highlighted or 0].value)

    def action_move(self, step: int) -> None:
        if self._shown:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._shown)

    async def _narrow(self, query: str) -> None:
        if query != self._shown_for:
            self._show(await self._search(query) if query.strip() else self._items)
            self._shown_for = query

    async def _filter(self, query: str) -> Sequence[Item[T]]:
        words = query.lower().split()
        return [item for item in self._items if all(word in f"{item.label} {item.note}".lower() for word in words)]

    def _show(self, items: Sequence[Item[T]]) -> None:
        self._shown = items[:MOST_SHOWN]
        labels, notes = [one_line(i.label) for i in self._shown], [one_line(i.note) for i in self._shown]
        room = min(BOX_WIDTH, self.app.size.width * 94 // 100) - 7
        width = min(max(map(cell_len, labels), default=0), max(room // 2, room - max(map(cell_len, notes), default=0)))
        rows = [
            Content(label).truncate(width, ellipsis=True, pad=True) + Content.styled(f"  {note}", "dim")
            for label, note in zip(labels, notes, strict=True)
        ]
        self._list.set_options(rows or [Content.styled("Nothing matches", "dim")])
        self._list.highlighted = 0 if rows else None


class Question(Dialog[str]):
    def __init__(self, title: str, note: str, placeholder: str = "", secret: bool = False, value: str = "") -> None:
        super().__init__()
        self._title, self._note = title, note
        self._input = LineInput(placeholder, secret, value)

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title, box.border_subtitle = Content(one_line(self._title)), "enter go on · esc back"
            yield Static(Content(visible(self._note)), classes="note")
            yield self._input

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.finish(submitted.value.strip())
