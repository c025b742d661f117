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
                keys, has_started, data = data.partition(START)
                if keys:
                    yield keys
                if has_started:
                    self._pieces, self._size = [], 0
                continue
            text, has_ended, data = (self._undecided + data).partition(END)
            decided = len(text) if has_ended else max(0, len(text) - len(END))
            self._undecided = text[decided:]
            if self._size <= PASTE_LIMIT:
                self._pieces.append(text[:decided].replace("\0", ""))
                self._size += len(self._pieces[-1])
            if has_ended:
                yield Paste("".join(self._pieces))
                self._pieces = None
