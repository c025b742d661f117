"""Answers what programs ask their terminal, since many wait for ever otherwise."""

import re
from itertools import islice

from tui_agent.base.terminal import QUESTION, Size
from tui_agent.base.text import without_escapes

MOST_AT_ONCE = 16
MEMORY = 4000  # Bytes of earlier output from which the cursor's place is worked out.
FIXED = {b"5n": b"\x1b[0n", b"c": b"\x1b[?62;22c", b">c": b"\x1b[>1;10;0c"}
COLOURS = {b"10": b"ffff/ffff/ffff", b"11": b"0000/0000/0000"}
ANY_QUESTION = re.compile(QUESTION.pattern + rb"|\x1b\](1[01]);\?(?:\x07|\x1b\\)")
MOVE = re.compile(rb"([\r\n\x08])|\x1b([78])|\x1b\[(\d{0,5});?(\d{0,5})([A-DGHdfsu])")


class Answers:
    def __init__(self, knows_colours: bool) -> None:
        """The colours of the user's own command are their terminal's to tell."""
        self._knows_colours = knows_colours
        self._earlier = b""

    def to(self, data: bytes, size: Size) -> bytes:
        earlier, self._earlier = self._earlier, (self._earlier + data)[-MEMORY:]
        asked = islice(ANY_QUESTION.finditer(data), MOST_AT_ONCE) if b"\x1b" in data else ()
        return b"".join(self._answer(one, earlier + data[: one.start()], size) for one in asked)

    def _answer(self, question: re.Match[bytes], before: bytes, size: Size) -> bytes:
        if colour := question[2]:
            return b"\x1b]%b;rgb:%b\x1b\\" % (colour, COLOURS[colour]) if self._knows_colours else b""
        if question[1].endswith(b"6n"):
            return b"\x1b[%b%d;%dR" % (question[1][:-2], *cursor_after(before[-MEMORY:], size))
        if question[1] == b"18t":
            return b"\x1b[8;%d;%dt" % (size.rows, size.columns)
        return FIXED[question[1].replace(b"0", b"")]


def cursor_after(output: bytes, size: Size) -> tuple[int, int]:
    """Its row and column, from 1. Programs ask in order to find a line's start, the corner or a character's width."""
    row, column = saved = size.rows if len(output) >= MEMORY else 1, 1
    at = 0
    for move in MOVE.finditer(output + b"\x1b7"):
        column += len(without_escapes(output[at : move.start()]))
        at, action, steps = move.end(), move[1] or move[2] or move[5], int(move[3] or 1)
        if action in b"Hf":
            row, column = steps, int(move[4] or 1)
        elif action in b"\r\nG":
            row, column = row + (action == b"\n"), steps
        elif action in b"ABd":
            row = {b"A": row - steps, b"B": row + steps}.get(action, steps)
        elif action in b"CD\x08":
            column += steps if action == b"C" else -steps
        elif action in b"8u":
            row, column = saved
        row, column = min(max(row, 1), size.rows), min(max(column, 1), size.columns)
        saved = (row, column) if action in b"7s" else saved
    return row, column
