"""The diffs of every file, one after another, with a cursor that moves by line, hunk and file."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.message import Message

from tui_agent.ui.content.diff import DiffRow
from tui_agent.ui.content.entry_list import EntryList, Key
from tui_agent.ui.paging.lines import Fragment, Row, Span
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.review.document import Reviewed

Place = tuple[Key, int]
ABOVE_A_HUNK = 4  # Rows: its context, and the name of its file.


class ReviewPane(Pane[Key]):
    BINDINGS = [
        Binding("right_square_bracket", "hunk(1)"),
        Binding("left_square_bracket", "hunk(-1)"),
        Binding("right,l,tab,right_curly_bracket", "file(1)"),
        Binding("left,h,shift+tab,left_curly_bracket", "file(-1)"),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__(EntryList())
        self.files: Sequence[Reviewed] = ()
        self._cursor: Place = (0, 0), 0
        self._laid_out: dict[tuple[Key, int], list[DiffRow]] = {}  # For one frame.

    @property
    def file_number(self) -> int:
        return self._cursor[0][0]

    @property
    def chosen(self) -> tuple[Reviewed, DiffRow]:
        rows = self._rows(self._cursor[0])
        return self.files[self.file_number], rows[min(self._cursor[1], len(rows) - 1)]

    def load(self, files: Sequence[Reviewed], number: int, hunk: int) -> None:
        """Puts the cursor on that hunk of that file, or the nearest before it."""
        self.files, self.view.document, self._laid_out = files, EntryList(*files), {}
        self.view.top, self._cursor = self.view.start, ((min(number, len(files) - 1), 0), 0)
        self._jump(self._start_of(self.file_number, hunk))

    def draw(self) -> None:
        self._laid_out = {}
        if self.files:
            super().draw()

    def on_resize(self) -> None:
        """Rows wrap anew, so the cursor's place would stand for another line."""
        if self.files:
            _, chosen = self.chosen
            self.draw()
            self._jump((self._cursor[0], self._rows(self._cursor[0]).index(chosen)))

    def drawn(self) -> None:
        file, row = self.chosen
        hunks = file.hunk_count
        self.label(file.file.name, f"hunk {max(row.hunk, 0) + 1} of {hunks}" if hunks else "", tells_of_more=False)

    def gutter_for(self, place: Place, row: Row) -> Fragment:
        if place == self._cursor:
            return "▶", "$primary"
        is_in_hunk = place[0][0] == self.file_number and self.chosen[1].hunk == self._rows(place[0])[place[1]].hunk >= 0
        return ("▎", "$primary") if is_in_hunk else (" ", "")

    def marks_for(self, place: Place, row: Row) -> list[Span]:
        return [*([(row.start, row.end, "bold")] if place == self._cursor else []), *super().marks_for(place, row)]

    def found(self, place: Place) -> None:
        self._move(place)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "maximise" and super().check_action(action, parameters)

    def clicked(self, place: Place, times: int) -> None:
        self._move(place)

    def action_rows(self, rows: int) -> None:
        """One row moves the cursor. More, from a page key or the wheel, move the view and the cursor with it."""
        if abs(rows) > 1:
            self.view.scroll(rows)
        place = self.view.moved(self._cursor, rows)
        first, *_, last = [one for one, _ in self.view.visible()] * 2
        if abs(rows) == 1 and not first <= place <= last:
            self.view.scroll(rows)
        self._move(place)

    def action_top(self) -> None:
        self._jump(self.view.start)

    def action_follow(self) -> None:
        self._move(self.view.moved(self.view.end, 0))

    def action_file(self, step: int) -> None:
        self.show_file((self.file_number + step) % len(self.files))

    def show_file(self, number: int) -> None:
        self._jump(self._start_of(number, 0))

    def action_hunk(self, step: int) -> None:
        file, row = self.chosen
        start = self._start_of(self.file_number, here := max(row.hunk, 0))
        if start != self._cursor and (start > self._cursor) == (step > 0):
            self._jump(start)
        elif 0 <= here + step < file.hunk_count:
            self._jump(self._start_of(self.file_number, here + step))
        elif 0 <= (number := self.file_number + step) < len(self.files):
            self._jump(self._start_of(number, 0 if step > 0 else self.files[number].hunk_count))

    def _rows(self, key: Key) -> list[DiffRow]:
        if (key, self.view.width) not in self._laid_out:
            rows = self.files[key[0]].rows_on_screen(key[1], self.view.width)
            gap = rows[:1] if key[0] and not key[1] else []  # Above a file.
            self._laid_out[key, self.view.width] = gap + rows
        return self._laid_out[key, self.view.width]

    def _start_of(self, number: int, hunk: int) -> Place:
        """The first line that it changes."""
        file, hunk = self.files[number], min(hunk, self.files[number].hunk_count - 1)
        for piece in range(file.piece_of(hunk), file.piece_count()):
            for at, row in enumerate(self._rows((number, piece))):
                if row.hunk == hunk and row.is_a_change:
                    return (number, piece), at
        return (number, 0), int(number > 0)

    def _jump(self, place: Place) -> None:
        self.view.put_on_top(self.view.moved(place, -ABOVE_A_HUNK))
        self._move(place)

    def _move(self, place: Place) -> None:
        self._cursor = place
        self.view.reveal(place)
        self.draw()
        self.post_message(self.Moved())
