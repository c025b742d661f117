"""A file's diff with the user's comments between its lines."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tui_agent.base.changes import FileDiff
from tui_agent.base.mentions import defused
from tui_agent.base.text import one_line
from tui_agent.ui.content.diff import Diff, DiffRow
from tui_agent.ui.paging.lines import Line, styled, wrap

Comments = dict["Spot", str]


@dataclass(frozen=True, order=True)
class Spot:
    """What a comment is about: a line, or with no number the whole file."""

    name: str
    number: int = 0
    is_removed: bool = False
    text: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}:{self.number}" if self.number else self.name


class Reviewed(Diff):
    stacks = False

    def __init__(self, file: FileDiff, comments: Comments) -> None:
        super().__init__(file.text, names_files=True)
        self.file, self._comments = file, comments

    @property
    def hunk_count(self) -> int:
        return len(self._hunk_offsets)

    def piece_of(self, hunk: int) -> int:
        offset = self._hunk_offsets[hunk] if hunk >= 0 else 0
        return bisect_right(self.pieces, offset, key=lambda piece: piece.start) - 1

    def lines(self, index: int, width: int) -> Sequence[Line]:
        return [line for line, _ in self._with_comments(index, width)]

    def rows_on_screen(self, index: int, width: int) -> list[DiffRow]:
        """For each row that the piece wraps into, the row of the diff that it belongs to."""
        return [row for line, row in self._with_comments(index, width) for _ in wrap(line, width)]

    def spot_of(self, row: DiffRow) -> Spot:
        if not row.number:
            return Spot(self.file.name)
        return Spot(self.file.name, int(row.number), row.sign == "-", one_line(row.text, 200))

    def move_comments(self) -> None:
        """A revert renumbers the lines below it. Each comment goes to the nearest line that reads as its own did."""
        if not (own := [spot for spot in self._comments if spot.name == self.file.name and spot.number]):
            return
        spots = [self.spot_of(row) for piece in range(self.piece_count()) for row in self.rows(piece) if row.number]
        for spot in own:
            alike = [one for one in spots if (one.text, one.is_removed) == (spot.text, spot.is_removed)]
            nearest = min(alike, key=lambda one: abs(one.number - spot.number), default=spot)
            if nearest not in self._comments:
                self._comments[nearest] = self._comments.pop(spot)

    @cached_property
    def _hunk_offsets(self) -> list[int]:
        return [head.start() + 1 for head in re.finditer("\n@@ ", self.text)]

    def _with_comments(self, index: int, width: int) -> Iterator[tuple[Line, DiffRow]]:
        rows = self.rows(index) or [DiffRow("note", "", "", self.file.name)]
        for line, row in zip(super().lines(index, width), rows, strict=True):
            yield line, row
            if (
                self._comments
                and (row.number or row.sign == "file")
                and (said := self._comments.get(self.spot_of(row)))
            ):
                margin = ("     ▌ ", "$accent")
                yield styled([(said, "$accent")], lead=margin, hang=margin, wraps_at_words=True), row


def as_message(comments: Comments) -> str:
    def paragraph(spot: Spot) -> str:
        place = f"On {one_line(spot.label, 1000)}{', a line that you removed' * spot.is_removed}:"
        return "\n".join([defused(place), *[f"> {defused(spot.text)}"] * bool(spot.text), comments[spot]])

    return "\n\n".join(map(paragraph, sorted(comments)))
