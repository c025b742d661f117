"""The rows of a document that are in view, and the search for the next that matches."""

from collections.abc import Iterator
from itertools import islice
from typing import Generic

from tui_agent.base.pacing import Pacer
from tui_agent.ui.paging.document import Document, K, Needle
from tui_agent.ui.paging.lines import Row, wrap


class Viewport(Generic[K]):
    """A place in the document is a piece's key and the index of a row in that piece."""

    def __init__(self, document: Document[K]) -> None:
        self.document: Document[K] = document
        self.width, self.height = 80, 24
        self.top: tuple[K, int] | None = None  # None follows the end.

    def rows(self, key: K) -> list[Row]:
        return [row for line in self.document.lines(key, self.width) for row in wrap(line, self.width)]

    def walk(self, place: tuple[K, int], backwards: bool = False) -> Iterator[tuple[tuple[K, int], Row]]:
        key: K | None = place[0]
        while key is not None:
            rows = self.rows(key)
            last = len(rows) - 1
            index = min(place[1], last) if key == place[0] else last if backwards else 0
            for at in range(index, -1, -1) if backwards else range(index, last + 1):
                yield (key, at), rows[at]
            key = self.document.before(key) if backwards else self.document.after(key)

    @property
    def start(self) -> tuple[K, int]:
        return self.document.first(), 0

    @property
    def end(self) -> tuple[K, int]:
        return self.document.last(), 1 << 30

    def visible(self) -> list[tuple[tuple[K, int], Row]]:
        if self.top is not None:
            rows = list(islice(self.walk(self.top), self.height))
            if len(rows) == self.height:
                return rows
        return list(islice(self.walk(self.end, backwards=True), self.height))[::-1]

    def has_more_below(self) -> bool:
        return self.top is not None and len(list(islice(self.walk(self.top), self.height + 1))) > self.height

    def scroll(self, rows: int) -> None:
        self.put_on_top(self.moved(self.visible()[0][0], rows))

    def put_on_top(self, place: tuple[K, int]) -> None:
        self.top = place
        if not self.has_more_below():
            self.top = None

    def reveal(self, place: tuple[K, int]) -> None:
        in_view = self.visible()
        if not in_view[0][0] <= place <= in_view[-1][0]:
            self.put_on_top(self.moved(place, -(self.height // 3)))

    def moved(self, place: tuple[K, int], rows: int) -> tuple[K, int]:
        return list(islice(self.walk(place, backwards=rows < 0), abs(rows) + 1))[-1][0]


async def next_match(view: Viewport[K], needle: Needle, past: tuple[K, int], backwards: bool) -> tuple[K, int] | None:
    """Wraps around at the end of the document."""
    pacer = Pacer()
    for start, is_second_lap in ((past[0], False), ((view.end if backwards else view.start)[0], True)):
        for key in view.document.find(needle, start, backwards):
            await pacer.give_way()
            if key is None:
                continue
            # The match may be in the source only, such as a Markdown marker. Then the piece's top stands for it.
            indexes = [index for index, row in enumerate(view.rows(key)) if _starts_a_match(row, needle)] or [0]
            for index in reversed(indexes) if backwards else indexes:
                if is_second_lap or ((key, index) < past if backwards else (key, index) > past):
                    return key, index
    return None


async def rank_of(view: Viewport[K], needle: Needle, match: tuple[K, int]) -> tuple[int, int]:
    """Which match it is, from 1, and how many there are."""
    pacer, document, sums = Pacer(), view.document, [0, 0]
    for side, (start, end) in enumerate(((document.first(), match[0]), (match[0], None))):
        for found in document.count(needle, start, end):
            sums[side] += found
            await pacer.give_way()
    above = view.rows(match[0])[: match[1]]
    rank = sums[0] + sum(len(needle.pattern.findall(row.line.text, row.start, row.end)) for row in above) + 1
    return rank, max(rank, sum(sums))


def _starts_a_match(row: Row, needle: Needle) -> bool:
    return bool(needle.pattern.search(row.line.text, row.start, row.end + len(needle.text) - 1))
