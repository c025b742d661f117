"""A unified diff, with line numbers and highlighted code."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tui_agent.base.text import count, fully_visible
from tui_agent.ui.content.code import highlight, language_of
from tui_agent.ui.content.entries import Entry, caption
from tui_agent.ui.paging.lines import Line, styled

FOLDED_LINES = 16
HEAD_LINES = 3  # Two name the file, and one opens its first hunk.
LOOKS = {"+": ("$success", "on $added"), "-": ("$error", "on $removed"), " ": ("$muted", "")}
FILE_HEAD = re.compile(r"--- (.*)\n\+\+\+ (.*)")
HUNK_HEAD = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+)")


class DiffRow(NamedTuple):
    sign: str  # Or "file" or "note".
    number: str
    text: str
    name: str  # Of its file.
    hunk: int = -1  # From 0.

    @property
    def is_a_change(self) -> bool:
        return self.sign in ("+", "-")


class Diff(Entry):
    """It is read only as far as it is looked at."""

    noun = "the diff"
    stacks = True

    def __init__(self, text: str, *, names_files: bool = False, folds: bool = False) -> None:
        super().__init__(text)
        self._hidden_lines = text.count("\n") - HEAD_LINES - FOLDED_LINES
        self.can_fold = self.is_folded = folds and self._hidden_lines > 3
        self._parsers = [_Parser(names_files)]  # As each stood at the start of a piece.
        self._lines: dict[int | None, list[Line]] = {}
        self._rows: dict[int, list[DiffRow]] = {}

    def lines(self, index: int, width: int) -> Sequence[Line]:
        key = None if self.is_folded else index
        if key not in self._lines:
            self._lines = dict(list(self._lines.items())[-3:])
            self._lines[key] = self._start() if key is None else [*map(_line, self.rows(key))]
        return self._lines[key] or [caption("      No lines change." if len(self.pieces) == 1 else "")]

    def rows(self, index: int) -> list[DiffRow]:
        if index not in self._rows:
            self._rows = dict(list(self._rows.items())[-3:]) | {index: self._read(index)}
        return self._rows[index]

    def _start(self) -> list[Line]:
        rows = islice((row for index in range(len(self.pieces)) for row in self.rows(index)), FOLDED_LINES)
        rest = caption(f"      … {count(self._hidden_lines, 'more line')} (Enter unfolds)")
        return [*map(_line, rows), rest]

    def _read(self, index: int) -> list[DiffRow]:
        for at in range(min(index, len(self._parsers) - 1), index + 1):
            parser = copy(self._parsers[at])
            rows = list(parser.read(self.pieces[at].text))
            self._parsers[at + 1 : at + 2] = [parser]
        return rows


@dataclass
class _Parser:
    names_files: bool
    name: str = ""
    old: int = 0
    new: int = 0
    left: int = 0  # Of the hunk. Counting is the only way to tell a header from a removed line that starts with dashes.
    previous: str = ""
    cut_sign: str = ""  # Of a long line that the last piece ended in.
    last_kind: str = ""
    hunk: int = -1

    def read(self, text: str) -> Iterator[DiffRow]:
        for line in text.removesuffix("\n").split("\n"):
            rows = [(self.cut_sign, "", line)] if self.cut_sign else self._rows_of(line)
            self.cut_sign = ""
            for row in rows:
                self.last_kind = row[0]
                yield DiffRow(*row, self.name, self.hunk)
            self.previous = line
        self.cut_sign = self.last_kind if self.last_kind in LOOKS and not text.endswith("\n") else ""

    def _rows_of(self, line: str) -> Iterator[tuple[str, str, str]]:
        sign = line[:1]
        if sign == "\\":
            yield "note", "", line[2:]
        elif self.left:
            yield sign, str(self.old if sign == "-" else self.new), line[1:]
            self.old, self.new = self.old + (sign != "+"), self.new + (sign != "-")
            self.left -= 2 if sign == " " else 1
        elif hunk := HUNK_HEAD.match(line):
            self.old, self.new, self.left = int(hunk[1]), int(hunk[3]), int(hunk[2]) + int(hunk[4])
            self.hunk += 1
            if self.last_kind in LOOKS:
                yield "note", "", "⋮"
        elif head := FILE_HEAD.fullmatch(f"{self.previous}\n{line}"):
            self.name = head[1] if head[2] == "/dev/null" else head[2]
            state = " (new)" if head[1] == "/dev/null" else " (deleted)" if head[2] == "/dev/null" else ""
            if self.names_files:
                yield "file", "", self.name + state


def _line(row: DiffRow) -> Line:
    sign, number, text, name, _ = row
    if sign == "file":
        return styled([(text, "bold $primary")])
    if sign == "note":
        return caption(f"      {text}")
    look, fill = LOOKS[sign]
    margin = f"{look} {fill}"
    fragments = highlight(fully_visible(text), language_of(name.rpartition("/")[2]))[0]
    lead = f"{number:>4} {sign} "
    return styled(fragments, lead=(lead, margin), hang=(" " * len(lead), margin), fill=fill, source=text)
