"""What a pane can show."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar

from tui_agent.ui.paging.lines import Line

K = TypeVar("K", bound=Any)  # Anything that sorts.


class Needle:
    """Text to search for. Case matters only if it has a capital."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._ignores_case = text == text.lower()
        self.pattern = re.compile(re.escape(text), re.IGNORECASE if self._ignores_case else 0)

    def is_in(self, text: str) -> bool:
        return self.text in (text.lower() if self._ignores_case else text)  # Many times quicker than the pattern.

    def count_in(self, text: str) -> int:
        return (text.lower() if self._ignores_case else text).count(self.text)


class Document(Protocol[K]):
    """A chain of small pieces with ordered keys. There is always a piece, and every piece has a line.

    Nothing asks how tall the whole is, so neither its size nor a change of width costs anything.
    """

    def first(self) -> K: ...

    def last(self) -> K: ...

    def after(self, key: K) -> K | None: ...

    def before(self, key: K) -> K | None: ...

    def lines(self, key: K, width: int) -> Sequence[Line]: ...

    def fraction(self, key: K) -> float:
        """Roughly how far through the document a piece is."""

    def at_fraction(self, fraction: float) -> K: ...

    def find(self, needle: Needle, start: K, backwards: bool) -> Iterator[K | None]:
        """The pieces from `start` on that hold the needle. None marks a good moment to let the screen draw."""

    def count(self, needle: Needle, start: K, end: K | None) -> Iterator[int]:
        """The matches from `start` up to `end`, a few pieces at a time."""
