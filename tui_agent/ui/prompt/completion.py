"""The list above the prompt that completes `/commands` and `@files`."""

import re
from collections.abc import Awaitable, Callable, Mapping

from textual.content import Content
from textual.widget import Widget

from tui_agent.base.data import data
from tui_agent.base.mentions import written
from tui_agent.base.text import one_line, visible
from tui_agent.ui.prompt.files import FileIndex
from tui_agent.ui.scheduling import restart

ROWS = 8
MOST = 50


@data
class Choice:
    text: str
    note: str = ""


class Completions(Widget):
    def __init__(
        self, file_names: Callable[[], Awaitable[list[str]]], commands: Callable[[], Mapping[str, str]]
    ) -> None:
        super().__init__()
        self._files = FileIndex(file_names)
        self._commands = commands
        self._choices: list[Choice] = []
        self._at = 0
        self.word = ""  # What the chosen text replaces.

    @property
    def chosen(self) -> Choice | None:
        return self._choices[self._at] if self._choices else None

    def offer(self, before_cursor: str, is_first_line: bool) -> None:
        if is_first_line and re.fullmatch(r"/[\w-]*", before_cursor):
            commands = sorted(self._commands().items(), key=lambda command: command[0] != before_cursor)
            self._show(before_cursor, [Choice(name, note) for name, note in commands if name.startswith(before_cursor)])
        elif mention := re.search(r"(?<!\S)@\S{0,200}$", before_cursor[-202:]):
            restart(self, "files", self._offer_files, mention[0])
        else:
            self.close()

    def move(self, step: int) -> None:
        self._at = (self._at + step) % len(self._choices)
        self.refresh()

    def close(self) -> None:
        self.workers.cancel_node(self)
        if self._choices:
            self._show("", [])

    def render(self) -> Content:
        top = max(0, self._at - ROWS + 1)
        rows = (
            Content.assemble(
                (f" {visible(choice.text):12} ", "reverse $primary" if index == self._at else ""),
                (f" {one_line(choice.note)}", "$foreground-muted"),
            )
            for index, choice in enumerate(self._choices[top : top + ROWS], top)
        )
        return Content("\n").join(rows)

    async def _offer_files(self, word: str) -> None:
        paths = await self._files.matches(word[1:], MOST)
        self._show(word, [Choice(written(path)) for path in paths])

    def _show(self, word: str, choices: list[Choice]) -> None:
        self.word, self._choices, self._at = word, choices, 0
        self.styles.height = min(len(choices), ROWS)
        self.display = bool(choices)
        self.refresh()
