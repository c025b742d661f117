"""A text box in which Enter sends and Ctrl+J starts a new line, and the user's own editor in its place."""

import asyncio
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textual.app import App
from textual.binding import Binding
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widgets import TextArea

from tui_agent.base import programs
from tui_agent.base.errors import AgentError
from tui_agent.base.files import read_text
from tui_agent.base.text import single_cell_visible


class TextBox(TextArea):
    BINDINGS = [
        Binding("enter", "send", "Send"),
        Binding("ctrl+j,shift+enter,alt+enter", "new_line", "New line", show=False),
        Binding("alt+b", "cursor_word_left", show=False),
        Binding("alt+f", "cursor_word_right", show=False),
        Binding("ctrl+underscore", "undo", show=False),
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


async def edit_outside(app: App[Any], text: str) -> str:
    """The agent works on meanwhile. What was saved is kept, however the editor ends."""
    editor = os.getenv("VISUAL") or os.getenv("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "message.md")
        path.write_text(text, encoding="utf-8")
        with app.batch_update(), app.suspend():
            argv = ("/bin/sh", "-c", f'{editor} "$1"', "sh", path)
            exit_code = await (await asyncio.create_subprocess_exec(*argv, env=programs.environment())).wait()
        app.refresh(layout=True)
        if (edited := read_text(path)) == text and exit_code:
            raise AgentError(f"The editor ({editor}) ended with exit code {exit_code}. Check $VISUAL and $EDITOR.")
        return edited.rstrip("\n")
