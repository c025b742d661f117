"""Lifts pastes out of the terminal's input whole. Textual would parse them a character at a time, with no limit."""

from collections.abc import Iterator

from textual.events import Paste

START, END = "\x1b[200~", "\x1b[201~"
PASTE_LIMIT = 16_000_000


class Pastes:
    def __init__(self) -> None:
        self._pieces: list[str] | None = None  # None between pastes.
        self._size = 0
        self._undecided = ""  # It may be the start of END.

    def sift(self, data: str) -> Iterator[str | Paste]:
        """Of a paste that is over the limit, only enough is kept to show that it is."""
        while data:
            if self._pieces is None:
                keys, start, data = data.partition(START)
                yield from filter(None, [keys])
                self._pieces, self._size = [] if start else None, 0
                continue
            text, end, data = (self._undecided + data).partition(END)
            text, self._undecided = (text, "") if end else (text[: -len(END)], text[-len(END) :])
            if self._size <= PASTE_LIMIT:
                self._pieces.append(text := text.replace("\0", ""))
                self._size += len(text)
            if end:
                yield Paste("".join(self._pieces))
                self._pieces = None
