"""The review: the files beside their diffs, where a hunk or a file can be reverted and a line commented on."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from tui_agent.base.changes import FileDiff
from tui_agent.base.errors import AgentError
from tui_agent.base.text import count, one_line, visible
from tui_agent.ui.dialogs.dialog import Dialog
from tui_agent.ui.key_hints import GAP, hint
from tui_agent.ui.review.document import Comments, Reviewed, Spot
from tui_agent.ui.review.pane import ReviewPane
from tui_agent.ui.text_box import TextBox

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

KEYS = {"←→": "File", "[ ]": "Hunk", "r": "Revert hunk", "R": "file", "c": "Comment", "/": "Search", "esc": "Done"}
COMMENTING = {"enter": "Keep the comment; empty removes it", "esc": "Back"}
MOST_FILES_ABOVE = 4  # Where the list stands above the diffs.


class FileList(Widget):
    def __init__(self, pane: ReviewPane, comments: Comments) -> None:
        super().__init__()
        self._pane, self._comments = pane, comments

    def render(self) -> Content:
        files = enumerate(self._pane.files[self._top : self._top + self.size.height], self._top)
        return Content("\n").join(self._row(one.file, number == self._pane.file_number) for number, one in files)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and self._top + offset.y < len(self._pane.files):
            self._pane.show_file(self._top + offset.y)

    @property
    def _top(self) -> int:
        return max(0, min(self._pane.file_number - self.size.height // 2, len(self._pane.files) - self.size.height))

    def _row(self, file: FileDiff, is_chosen: bool) -> Content:
        said = sum(spot.name == file.name for spot in self._comments)
        counts = Content.assemble(
            (f" ✎{said}" if said else "", "$accent"), (f" +{file.added}", "$success"), (f" −{file.removed}", "$error")
        )
        name, room = one_line(file.name, 1000), max(4, self.size.width - counts.cell_length - 2)
        name = name if len(name) <= room else f"…{name[1 - room :]}"  # The end of a path says the most.
        label = Content.styled(f"{'▶' if is_chosen else ' '} {name}", "bold $primary" if is_chosen else "")
        return label.truncate(room + 2, pad=True) + counts


class Review(Dialog[None]):
    BINDINGS = [
        Binding("escape", "back"),
        Binding("q", "close"),
        Binding("r", "revert(False)"),
        Binding("R", "revert(True)"),
        Binding("u", "bring_back"),
        Binding("c,enter", "comment"),
    ]

    def __init__(self, agent: "Agent", diffs: list[FileDiff]) -> None:
        super().__init__()
        self.comments: Comments = {}
        self._agent, self._diffs = agent, diffs
        self._pane = ReviewPane()
        self._list = FileList(self._pane, self.comments)
        self._box = TextBox()
        self._keys = Static(id="review-keys")
        self._commented: Spot | None = None
        self._reverted_at: list[tuple[str, int]] = []

    def compose(self) -> ComposeResult:
        yield Container(self._list, self._pane, id="review")
        yield self._box
        yield self._keys

    def on_mount(self) -> None:
        self._box.display = False
        self.set_focus(self._pane)
        self._show(self._diffs, "", 0)

    def on_review_pane_moved(self) -> None:
        self._list.refresh()
        self._list.border_subtitle = f"{self._pane.file_number + 1} of {len(self._pane.files)}"

    def on_text_box_sent(self, sent: TextBox.Sent) -> None:
        sent.stop()
        self._end_comment()

    def action_comment(self) -> None:
        file, row = self._pane.chosen
        self._commented = file.spot_of(row)
        self._box.display, self._box.border_title = True, Content(one_line(f"Comment on {self._commented.label}"))
        self._box.set_text(self.comments.get(self._commented, ""))
        self.set_focus(self._box)
        self._show_keys()

    def action_back(self) -> None:
        if self._commented:
            self._end_comment()
        else:
            self.action_close()

    async def action_revert(self, is_whole: bool) -> None:
        file, row = self._pane.chosen
        hunk = None if is_whole else max(row.hunk, 0)
        if await self._change(lambda: self._agent.revert(file.file, hunk), file.file.name, hunk or 0):
            self._reverted_at.append((file.file.name, hunk or 0))
            self._show_keys()

    async def action_bring_back(self) -> None:
        if self._reverted_at and await self._change(self._agent.undo_revert, *self._reverted_at[-1]):
            self._reverted_at.pop()
            self._show_keys()

    async def _change(self, change: Callable[[], Awaitable[object]], name: str, hunk: int) -> bool:
        try:
            await change()
            diffs = await self._agent.diffs()
        except AgentError as error:
            self.notify(visible(str(error)), severity="error", markup=False)
            return False
        if diffs:
            self._show(diffs, name, hunk)
        else:
            self.action_close()
        return True

    def _show(self, diffs: list[FileDiff], name: str, hunk: int) -> None:
        """Stays at that file, or goes to the one that has taken its place."""
        number = next((n for n, one in enumerate(diffs) if one.name == name), None)
        files = [Reviewed(one, self.comments) for one in diffs]
        if number is not None:
            files[number].move_comments()
        self._pane.load(files, *((self._pane.file_number, 0) if number is None else (number, hunk)))
        added, removed = sum(one.added for one in diffs), sum(one.removed for one in diffs)
        self._list.border_title = f"{count(len(diffs), 'file')} · +{added:,} −{removed:,}"
        self._list.styles.min_height = min(len(diffs), MOST_FILES_ABOVE) + 2
        self._show_keys()

    def _end_comment(self) -> None:
        if spot := self._commented:
            self.comments.pop(spot, None)
            self.comments |= {spot: self._box.text.strip()} if self._box.text.strip() else {}
        self._commented, self._box.display = None, False
        self.set_focus(self._pane)
        self._list.refresh()
        self._show_keys()

    def _show_keys(self) -> None:
        keys = COMMENTING if self._commented else dict(KEYS)
        if self._reverted_at and not self._commented:
            keys = {key: "Bring back" if key == "u" else KEYS[key] for key in (*list(KEYS)[:4], "u", "c", "esc")}
        self._keys.update(Content(GAP).join(hint(key, action) for key, action in keys.items()))
