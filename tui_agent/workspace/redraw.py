"""Plays cursor movement over the last lines of output, so that a progress bar leaves only its last state.

This is much less than a terminal. Text written after moving back to a line replaces that whole line, and nothing
ever clears the scrollback.
"""

import re

from tui_agent.text import ESCAPE

_MOVE = rb"\r|\x08|\x1b\[\d{0,5}[ABDEFGJK]"
_MOVES = re.compile(rb"(\n|" + _MOVE + rb")")
_REDRAWS = re.compile(rb"\r(?!\n)|\x08|\x1b\[\d{0,5}[ADFG]|\x1b\[[12]K")
_ONLY_ESCAPES = re.compile(rb"(?:%b)*" % ESCAPE.encode())
_UNFINISHED = re.compile(rb"(?:\r|\x1b(?:\[[0-?]{0,40})?)\Z")
_LAST_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]{0,3}\Z")


class Cursor:
    def __init__(self) -> None:
        self._rows_up = 0
        self._replaces_line = False
        self._held = b""

    def complete(self, data: bytes) -> bytes:
        """Holds back a trailing CR or half an escape sequence until what follows gives it a meaning."""
        data, self._held = self._held + data, b""
        if unfinished := _UNFINISHED.search(data, max(0, len(data) - 42)):
            data, self._held = data[: unfinished.start()], unfinished[0]
        return data

    def only_appends(self, data: bytes) -> bool:
        if self._rows_up or self._replaces_line:
            return False
        has_controls = b"\r" in data or b"\x1b" in data or b"\x08" in data  # Far quicker than the pattern.
        return not (has_controls and _REDRAWS.search(data))

    def play(self, tail: bytes, data: bytes) -> bytes:
        """The last lines of output as they look once `data` is drawn over them."""
        lines = [bytearray(line) for line in tail.split(b"\n")]
        row = max(0, len(lines) - 1 - self._rows_up)
        for index, token in enumerate(_MOVES.split(data)):
            if index % 2:
                row = self._move(lines, row, token)
            elif self._replaces_line and not _ONLY_ESCAPES.fullmatch(token):
                colour = re.search(rb"(?:\x1b\[[\d;]*m)*\Z", lines[row][-64:])
                lines[row] = bytearray((colour[0] if colour else b"") + token)
                self._replaces_line = False
            else:
                lines[row] += token
        self._rows_up = len(lines) - 1 - row
        return b"\n".join(lines)

    def _move(self, lines: list[bytearray], row: int, token: bytes) -> int:
        action, amount = token[-1:], int(token[2:-1] or 0)
        if action == b"\n":
            row += 1
            if row == len(lines):
                lines.append(bytearray())
            self._replaces_line = bool(lines[row])
        elif action in b"AFBE":
            row += max(amount, 1) * (-1 if action in b"AF" else 1)
            row = min(max(row, 0), len(lines) - 1)
            self._replaces_line = True
        elif action == b"\r" or (action == b"G" and amount <= 1) or (action == b"D" and amount >= len(lines[row])):
            self._replaces_line = True
        elif action in b"\x08D":
            for _ in range(max(amount, 1)):
                if last := _LAST_CHARACTER.search(lines[row], max(0, len(lines[row]) - 4)):
                    del lines[row][last.start() :]
        elif action == b"K" and (amount or self._replaces_line):
            lines[row].clear()
        elif action == b"J" and not amount:
            del lines[row + 1 :]
            if self._replaces_line:
                lines[row].clear()
        return row
