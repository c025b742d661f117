"""A unified diff, with line numbers and highlighted code."""

import re
from collections.abc import Sequence
from functools import cached_property

from tui_agent.text import count, fully_visible
from tui_agent.ui.content.code import highlight, language_of
from tui_agent.ui.content.entries import Entry, caption
from tui_agent.ui.content.pieces import MOST_CHARACTERS
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Line, styled

PIECE_LINES, FOLDED_LINES = 50, 16
LOOKS = {"+": ("$success", "on $added"), "-": ("$error", "on $removed"), " ": ("$muted", "")}
FILE_HEAD = re.compile(r"--- (.*)\n\+\+\+ (.*)")
HUNK_HEAD = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+)")
DiffRow = tuple[str, str, str, str]  # A sign, a line number, the text, and the file's name.


class Diff(Entry):
    noun = "the diff"
    stacks = True

    def __init__(self, text: str, *, names_files: bool = False, folds: bool = False) -> None:
        super().__init__(text)
        self.can_fold = self.is_folded = folds and text.count("\n") > FOLDED_LINES + 6
        self._names_files = names_files
        self._lines: dict[int, list[Line]] = {}

    def piece_count(self) -> int:
        return 1 if self.is_folded else max(1, -(-len(self._rows) // PIECE_LINES))

    def pieces_with(self, needle: Needle) -> list[int]:
        if not needle.is_in(self.text):
            return []
        self.is_folded = False
        return sorted({n // PIECE_LINES for n, row in enumerate(self._rows) if needle.is_in(row[2])})

    def lines(self, index: int, width: int) -> Sequence[Line]:
        if index not in self._lines:
            self._lines = dict(list(self._lines.items())[-3:])
            self._lines[index] = [_line(*row) for row in self._rows[index * PIECE_LINES : (index + 1) * PIECE_LINES]]
        if self.is_folded:
            rest = caption(f"      … {count(len(self._rows) - FOLDED_LINES, 'more line')} (Enter unfolds)")
            return [*self._lines[0][:FOLDED_LINES], rest]
        return self._lines[index] or [caption("      No lines change.")]

    @cached_property
    def _rows(self) -> list[DiffRow]:
        rows: list[DiffRow] = []
        name, earlier, old, new, left = "", "", 0, 0, 0
        for line in self.text.split("\n")[:-1]:
            sign = line[:1]
            if sign == "\\":
                rows.append(("note", "", line[2:], name))
            elif left:  # Counting is the only way to tell a header from a removed line that starts with dashes.
                number, old, new = old if sign == "-" else new, old + (sign != "+"), new + (sign != "-")
                left -= 2 if sign == " " else 1
                slices = range(1, max(2, len(line)), MOST_CHARACTERS)
                rows += [(sign, str(number) * (at == 1), line[at : at + MOST_CHARACTERS], name) for at in slices]
            elif hunk := HUNK_HEAD.match(line):
                old, new, left = int(hunk[1]), int(hunk[3]), int(hunk[2]) + int(hunk[4])
                rows += [("note", "", "⋮", name)] if rows and rows[-1][0] in LOOKS else []
            elif head := FILE_HEAD.fullmatch(f"{earlier}\n{line}"):
                name = head[1] if head[2] == "/dev/null" else head[2]
                state = " (new)" if head[1] == "/dev/null" else " (deleted)" if head[2] == "/dev/null" else ""
                rows += ([("note", "", "", name)] * bool(rows) + [("file", "", name + state, name)]) * self._names_files
            earlier = line
        return rows


def _line(sign: str, number: str, text: str, name: str) -> Line:
    if sign == "file":
        return styled([(text, "bold $primary")])
    if sign == "note":
        return caption(f"      {text}")
    look, fill = LOOKS[sign]
    margin = f"{look} {fill}"
    fragments = highlight(fully_visible(text), language_of(name.rpartition("/")[2]))[0]
    lead = f"{number:>4} {sign} "
    return styled(fragments, lead=(lead, margin), hang=(" " * len(lead), margin), fill=fill, source=text)
