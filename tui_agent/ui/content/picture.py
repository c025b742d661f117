"""A full-screen program's screen as a document. A piece is a row, cut off and never wrapped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from rich.cells import set_cell_size

from tui_agent.base.terminal import Picture
from tui_agent.base.text import without_escapes
from tui_agent.ui.content.log import coloured
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Line, styled


class PictureRows:
    def __init__(self, picture: Picture) -> None:
        self._rows, self._cursor = picture.rows or ("",), picture.cursor

    @property
    def text(self) -> str:
        return "".join(f"{self._plain(key)}\n" for key in range(len(self._rows)))

    def first(self) -> int:
        return 0

    def last(self) -> int:
        return len(self._rows) - 1

    def after(self, key: int) -> int | None:
        return key + 1 if key < self.last() else None

    def before(self, key: int) -> int | None:
        return min(key - 1, self.last()) if key else None

    def lines(self, key: int, width: int) -> Sequence[Line]:
        column = self._cursor[1] if self._cursor and self._cursor[0] == key else None
        return [_line(self._rows[min(key, self.last())], width, column)]

    def fraction(self, key: int) -> float:
        return min(1, key / len(self._rows))

    def at_fraction(self, fraction: float) -> int:
        return int(fraction * self.last())

    def find(self, needle: Needle, start: int, backwards: bool) -> Iterator[int | None]:
        keys = range(min(start, self.last()), -1, -1) if backwards else range(start, len(self._rows))
        return (key for key in keys if needle.is_in(self._plain(key)))

    def count(self, needle: Needle, start: int, end: int | None) -> Iterator[int]:
        return (needle.count_in(self._plain(key)) for key in range(len(self._rows))[start:end])

    def _plain(self, key: int) -> str:
        return without_escapes(self._rows[key].encode()).rstrip()


@lru_cache(maxsize=128)
def _line(row: str, width: int, cursor: int | None) -> Line:
    line = styled(coloured(row))
    text = set_cell_size(line.text, width)
    at = None if cursor is None else len(set_cell_size(text, cursor))
    spans = line.spans if at is None else (*line.spans, (at, at + 1, "reverse"))
    return replace(line, text=text, spans=tuple(one for one in spans if one[0] < len(text)), source=line.text.rstrip())
