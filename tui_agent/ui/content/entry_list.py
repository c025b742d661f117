"""A list of entries as a document that a pane can show."""

from collections.abc import Iterator, Sequence

from tui_agent.ui.content.entries import Entry
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import BLANK, Line

Key = tuple[int, int]  # An entry, and a piece of it.


class EntryList:
    def __init__(self, *entries: Entry) -> None:
        self.entries = list(entries)

    def first(self) -> Key:
        return 0, 0

    def last(self) -> Key:
        return self._last_of(len(self.entries) - 1) if self.entries else (0, 0)

    def after(self, key: Key) -> Key | None:
        entry, piece = key
        if entry < len(self.entries) and piece + 1 < self.entries[entry].piece_count():
            return entry, piece + 1
        return (entry + 1, 0) if entry + 1 < len(self.entries) else None

    def before(self, key: Key) -> Key | None:
        entry, piece = key
        if entry >= len(self.entries):
            return self.last() if self.entries else None
        return (entry, piece - 1) if piece else self._last_of(entry - 1) if entry else None

    def lines(self, key: Key, width: int) -> Sequence[Line]:
        index, piece = key
        if index >= len(self.entries) or piece >= self.entries[index].piece_count():
            return [BLANK]
        entry = self.entries[index]
        lines = entry.lines(piece, width)
        stacks = entry.stacks and self.entries[index - 1].bears
        return (BLANK, *lines) if index and not piece and not stacks else lines

    def fraction(self, key: Key) -> float:
        if key[0] >= len(self.entries):
            return 1
        return (key[0] + key[1] / self.entries[key[0]].piece_count()) / len(self.entries)

    def at_fraction(self, fraction: float) -> Key:
        entry, rest = divmod(fraction * len(self.entries), 1)
        return (int(entry), int(rest * self.entries[int(entry)].piece_count())) if self.entries else (0, 0)

    def find(self, needle: Needle, start: Key, backwards: bool) -> Iterator[Key | None]:
        index = min(start[0], len(self.entries) - 1)
        while 0 <= index < len(self.entries):
            pieces = self.entries[index].pieces_with(needle)
            yield from ((index, piece) for piece in (reversed(pieces) if backwards else pieces))
            yield None
            index += -1 if backwards else 1

    def count(self, needle: Needle, start: Key, end: Key | None) -> Iterator[int]:
        for index, entry in enumerate(self.entries[start[0] : end[0] + 1 if end else None], start[0]):
            yield entry.count(needle, start[1] if index == start[0] else 0, end[1] if end and index == end[0] else None)

    def _last_of(self, entry: int) -> Key:
        return entry, self.entries[entry].piece_count() - 1
