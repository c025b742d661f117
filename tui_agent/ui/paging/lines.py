"""Styled lines, and the rows that they wrap into."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.style import Style

from tui_agent.base.data import entity
from tui_agent.base.text import visible

Look = str | Style  # A string is read by the theme's palette.
Span = tuple[int, int, Look]
Fragment = tuple[str, Look]
TAB = 4


@entity
class Line:
    text: str = ""
    spans: tuple[Span, ...] = ()
    lead: Fragment = ("", "")  # Drawn before the first row, and never copied.
    hang: Fragment = ("", "")  # The same for later rows. It is as wide as `lead`.
    fill: Look = ""
    wraps_at_words: bool = False
    source: str | None = None  # What copying the whole line gives, where that is not `text`.
    ending: str = "\n"  # Empty where a very long line was cut into pieces.
    is_decoration: bool = False


@entity
class Row:
    line: Line
    start: int
    end: int

    @property
    def prefix(self) -> Fragment:
        return self.line.hang if self.start else self.line.lead

    def offset_at(self, column: int) -> int:
        """The character of the line that is drawn at this column."""
        column -= cell_len(self.prefix[0])
        text = self.line.text[self.start : self.end]
        return self.start + (_fitting(text, column) if column > 0 else 0)


BLANK = Line()


def styled(fragments: Iterable[Fragment], tab: int = TAB, **options: Any) -> Line:
    """Every line is built here, so no control character can reach the terminal."""
    text, raw, spans = "", "", []
    for fragment, look in fragments:
        raw += fragment
        start = len(text)
        first, *after_tabs = visible(fragment).replace("\n", "␊").split("\t")
        text += first
        for rest in after_tabs:
            text += " " * (tab - cell_len(text[-500:]) % tab) + rest
        if look and fragment:
            spans.append((start, len(text), look))
    options.setdefault("source", raw if raw != text else None)
    return Line(text, tuple(spans), **options)


def cropped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else text[: _fitting(text[: width * 4], width - 1)] + "…"


def _fitting(text: str, width: int) -> int:
    """How many characters fit. At least one does, so that wrapping always moves on."""
    return len(next(filter(None, chop_cells(text, max(1, width))), text))


@lru_cache(maxsize=1024)
def wrap(line: Line, width: int) -> tuple[Row, ...]:
    text, room = line.text, max(2, width - cell_len(line.lead[0]))
    rows, start, is_narrow = [], 0, text.isascii()
    while start < len(text):
        end = start + (room if is_narrow else _fitting(text[start : start + room * 3], room))
        if line.wraps_at_words and end < len(text) and (space := text.rfind(" ", start, end + 1)) > start:
            end = space + 1
        rows.append(Row(line, start, min(end, len(text))))
        start = end
    return tuple(rows) or (Row(line, 0, 0),)
