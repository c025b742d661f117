"""Text selected with the mouse."""

from dataclasses import dataclass
from typing import Generic

from tui_agent.ui.paging.document import K
from tui_agent.ui.paging.lines import Line, Row
from tui_agent.ui.paging.viewport import Viewport


@dataclass
class Selection(Generic[K]):
    """Each end is a row's place and a character offset in that row's line. Both ends are included."""

    anchor: tuple[tuple[K, int], int]
    head: tuple[tuple[K, int], int]

    def within(self, place: tuple[K, int], row: Row) -> tuple[int, int] | None:
        (first, start), (last, end) = sorted((self.anchor, self.head))
        if not first <= place <= last:
            return None
        return start if place == first else row.start, min(end + 1, row.end) if place == last else row.end

    def text(self, view: Viewport[K]) -> str:
        """Wrapped rows are joined again, and a line that is selected whole gives its source."""
        parts: list[tuple[Line, int, int]] = []
        for place, row in view.walk(min(self.anchor, self.head)[0]):
            if not (selected := self.within(place, row)):
                break
            start = parts.pop()[1] if row.start and parts else selected[0]
            parts.append((row.line, start, selected[1]))
        texts = (_slice(line, start, end) + line.ending for line, start, end in parts if not line.is_decoration)
        return "".join(texts).strip("\n")


def _slice(line: Line, start: int, end: int) -> str:
    return line.source if line.source is not None and (start, end) == (0, len(line.text)) else line.text[start:end]
