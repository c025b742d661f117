"""A text box in which Enter sends and Ctrl+J starts a new line."""

from dataclasses import dataclass
from typing import Any

from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widgets import TextArea

from tui_agent.base.text import single_cell_visible


class TextBox(TextArea):
    BINDINGS = [
        Binding("enter", "send", "Send"),
        Binding("ctrl+j,shift+enter,alt+enter", "new_line", "New line", show=False),
    ]

    @dataclass
    class Sent(Message):
        text: str

    def __init__(self, text: str = "", **options: Any) -> None:
        super().__init__(text, highlight_cursor_line=False, **options)
        self.cursor_blink = False  # A blink is a timer, and there are none while idle.
        self.match_cursor_bracket = False

    def action_send(self) -> None:
        self.post_message(self.Sent(self.text))

    def action_new_line(self) -> None:
        self.put("\n")

    def put(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def set_text(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end, maintain_selection_offset=False)

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = super().render_lines(crop)
        return [strip if strip.text.isprintable() else _defused(strip) for strip in strips]


def _defused(strip: Strip) -> Strip:
    """Control characters stay in the text, and never reach the terminal."""
    segments = [segment._replace(text=single_cell_visible(segment.text)) for segment in strip]
    return Strip(segments).adjust_cell_length(strip.cell_length)
