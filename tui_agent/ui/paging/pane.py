"""A pager with a border, and a search line in its last row."""

from typing import Any

from textual import events
from textual.binding import Binding
from textual.content import Content

from tui_agent.base.text import one_line, visible
from tui_agent.ui.paging.document import Document, K, Needle
from tui_agent.ui.paging.lines import Fragment, Row, Span
from tui_agent.ui.paging.pager import Pager
from tui_agent.ui.paging.viewport import next_match, rank_of
from tui_agent.ui.scheduling import restart

MATCH, CURRENT_MATCH = "underline bold $warning", "reverse bold $warning on $background"


class Pane(Pager[K]):
    BINDINGS = [
        Binding("slash", "search", "Search", key_display="/"),
        Binding("n", "match(False)", "Next"),
        Binding("N", "match(True)", "Previous"),
        Binding("escape", "close_search", "Close"),
        Binding("m", "maximise", "Zoom"),
    ]

    def __init__(self, document: Document[K], **options: Any) -> None:
        super().__init__(document, **options)
        self._needle: Needle | None = None
        self._match: tuple[K, int] | None = None
        self._outcome = ""
        self._question = ""  # The sign in front of the line being typed, while there is one.
        self._typed = ""
        self._labels = ("", "")

    def label(self, title: str, subtitle: str = "", tells_of_more: bool = True) -> None:
        """Setting a border's text redraws the whole pane, so it is set only when it differs."""
        if tells_of_more and self.view.has_more_below():
            subtitle = " · ".join(filter(None, (subtitle, "↓ more below (End)")))
        if (title, subtitle) != self._labels:
            self._labels = title, subtitle
            self.border_title, self.border_subtitle = Content(visible(title)), Content(visible(subtitle))

    @property
    def is_asking(self) -> bool:
        return bool(self._question)

    def ask(self, sign: str) -> None:
        self._question, self._typed = sign, ""
        self.draw()

    def answered(self, sign: str, text: str) -> None:
        """Called on Enter in the typed line."""

    def found(self, place: tuple[K, int]) -> None:
        """Called when a search lands on a row."""

    def banner(self) -> Fragment | None:
        if self._question:
            return f" {self._question}{self._typed}▏ {self._outcome}", "on $surface"
        return (f" /{self._needle.text}  {self._outcome}", "$muted on $surface") if self._needle else None

    def marks_for(self, place: tuple[K, int], row: Row) -> list[Span]:
        marks = super().marks_for(place, row)
        if self._needle:
            reach = len(self._needle.text) - 1
            matches = self._needle.pattern.finditer(row.line.text, max(0, row.start - reach), row.end + reach)
            marks += [(*match.span(), CURRENT_MATCH if place == self._match else MATCH) for match in matches]
        return marks

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._needle or self._question) if action in ("match", "close_search") else True

    def check_consume_key(self, key: str, character: str | None) -> bool:
        is_printable = character is not None and character.isprintable()
        return bool(self._question) and (is_printable or key in ("enter", "backspace", "ctrl+u"))

    def on_key(self, event: events.Key) -> None:
        if not self.check_consume_key(event.key, event.character):
            return
        event.stop()
        if event.key == "enter":
            sign, self._question = self._question, ""
            self.answered(sign, self._typed)
            self.draw()
        else:
            edits = {"backspace": self._typed[:-1], "ctrl+u": ""}
            self._retype(edits.get(event.key, f"{self._typed}{event.character}"))

    def on_paste(self, event: events.Paste) -> None:
        if self._question:
            self._retype(self._typed + one_line(event.text))

    def on_blur(self) -> None:
        self._question = ""
        self.draw()

    def on_focus(self) -> None:
        self.draw()

    def action_search(self) -> None:
        self.action_close_search()
        self.ask("/")
        self.refresh_bindings()

    def action_close_search(self) -> None:
        self.workers.cancel_group(self, "search")
        self._needle, self._match, self._question, self._outcome = None, None, "", ""
        self.draw()
        self.refresh_bindings()

    def action_match(self, backwards: bool) -> None:
        is_in_view = any(place == self._match for place, _ in self.shown)
        self._search(self._match if self._match and is_in_view else self._above_view(), backwards)

    def action_maximise(self) -> None:
        if self.is_maximized:
            self.screen.minimize()
        else:
            self.screen.maximize(self, container=False)

    def _above_view(self) -> tuple[K, int]:
        key, index = self.view.visible()[0][0]
        return key, index - 1

    def _retype(self, text: str) -> None:
        if self._question == "/" and not self._typed:
            self._origin: tuple[K, int] = self._above_view()
        self._typed = text
        if self._question == "/":
            self._needle, self._match, self._outcome = Needle(text) if text else None, None, ""
            self._search(self._origin, backwards=False)
        self.draw()

    def _search(self, past: tuple[K, int], backwards: bool) -> None:
        async def search() -> None:
            if not (needle := self._needle):
                return
            self._outcome = "searching…"
            self.changed()
            self._match = await next_match(self.view, needle, past, backwards)
            self._outcome = "counting…" if self._match else "no match"
            if self._match:
                self.view.reveal(self._match)
                self.found(self._match)
                self.changed()
                self._outcome = "{:,} of {:,}".format(*await rank_of(self.view, needle, self._match))
            self.draw()

        restart(self, "search", search)
