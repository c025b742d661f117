"""Plays cursor movement over the last lines of output, so that a progress bar leaves only its last state.

This is much less than a terminal. Text written after a return to a line's start replaces that whole line, and
nothing ever clears the scrollback. A line's only carriage return, before unlike text, is more likely to come from a
file with CRLF than from a redraw, so it is shown.
"""

import re

from tui_agent.base.text import ESCAPE

_MOVES = re.compile(r"(\n|\r|\x08|\x1b\[\d{0,5}[@A-GJKP])")
_REDRAWS = re.compile(rb"\r(?!\n)|\x08|\x1b\[\d{0,5}[ACDFG]|\x1b\[[12]K")
_ESCAPE = re.compile(ESCAPE)
_ONLY_ESCAPES = re.compile(f"(?:{ESCAPE})*")
_LAST_COLOURS = re.compile(r"(?:\x1b\[[\d;]*m)+\Z")
_UNFINISHED = re.compile(rb"(?:\r|\x1b(?:\[[0-?]{0,40})?)\Z")
WIDEST_GAP = 200
MANY = 2


class Cursor:
    def __init__(self) -> None:
        self._rows_up = 0
        self._columns_back = 0  # From the end of its line.
        self._replaces_line = False
        self._returns = 0  # Carriage returns on this line. Any other move counts as many.
        self._held = b""

    def complete(self, data: bytes) -> bytes:
        """Holds back a trailing CR or half an escape sequence until what follows gives it a meaning."""
        data, self._held = self._held + data, b""
        if unfinished := _UNFINISHED.search(data, max(0, len(data) - 42)):
            data, self._held = data[: unfinished.start()], unfinished[0]
        return data

    def only_appends(self, data: bytes) -> bool:
        if self._rows_up or self._columns_back or self._replaces_line or self._returns:
            return False
        has_controls = b"\r" in data or b"\x1b" in data or b"\x08" in data  # Far quicker than the pattern.
        return not (has_controls and _REDRAWS.search(data))

    def play(self, tail: bytes, data: bytes) -> bytes:
        """The last lines of output as they look once `data` is drawn over them."""
        lines = tail.decode(errors="surrogateescape").split("\n")
        row = max(0, len(lines) - 1 - self._rows_up)
        for index, token in enumerate(_MOVES.split(data.decode(errors="surrogateescape"))):
            if not index % 2:
                lines[row] = self._write(lines[row], token) if token else lines[row]
            elif token[-1] in "\nABEFJ":
                row = self._move_between_lines(lines, row, token[-1], int(token[2:-1] or 0))
            else:
                lines[row] = self._move_in_line(lines[row], token[-1], int(token[2:-1] or 0))
        self._rows_up = len(lines) - 1 - row
        return "\n".join(lines).encode(errors="surrogateescape")

    def _write(self, line: str, text: str) -> str:
        if self._replaces_line and not _ONLY_ESCAPES.fullmatch(text):
            self._replaces_line = False
            is_alike = line[:1] in ("", text[0]) or (line.lstrip()[:1] + text[0].strip()).isdigit()
            if self._returns == 1 and not is_alike and "\x1b" not in line + text[0]:
                return f"{line}␍{text}"
            return (colours[0] if "\x1b" in line and (colours := _LAST_COLOURS.search(line[-64:])) else "") + text
        at = len(line) - min(self._columns_back, len(line))
        self._columns_back = max(0, self._columns_back - len(text))
        return line[:at] + text + line[at + len(text) :]

    def _move_between_lines(self, lines: list[str], row: int, action: str, amount: int) -> int:
        self._returns = 0 if action == "\n" and row + 1 == len(lines) else MANY
        if action == "J":
            if not amount:
                lines[row:] = [self._move_in_line(lines[row], "K", 0)]
            return row
        if action == "\n" and row + 1 == len(lines):
            lines.append("")
        row = min(max(row + max(amount, 1) * (-1 if action in "AF" else 1), 0), len(lines) - 1)
        self._columns_back, self._replaces_line = 0, bool(lines[row]) or action != "\n"
        return row

    def _move_in_line(self, line: str, action: str, amount: int) -> str:
        steps, at = max(amount, 1), max(0, len(line) - self._columns_back)
        self._returns += 1 if action == "\r" else MANY
        if action == "\r" or (action == "G" and steps == 1) or (action == "D" and steps >= at):
            self._columns_back, self._replaces_line = 0, True
        elif action == "K":
            self._columns_back = 0
            return "" if amount or self._replaces_line else line[:at]
        elif action in "\x08D":
            self._columns_back += 0 if self._replaces_line else min(steps, at)
        elif action in "CG":
            width = len(_ESCAPE.sub("", line[-1000:]))
            column = steps - 1 if action == "G" else steps + (0 if self._replaces_line else width - self._columns_back)
            self._columns_back, self._replaces_line = max(0, width - column), False
            return line + " " * min(column - width, WIDEST_GAP)
        elif self._columns_back:  # Insert and delete, as line editors use them.
            edited = line[:at] + (" " * min(steps, WIDEST_GAP) + line[at:] if action == "@" else line[at + steps :])
            self._columns_back = len(edited) - at
            return edited
        return line
