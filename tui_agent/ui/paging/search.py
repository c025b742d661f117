"""Finds the next row that matches, without holding up the screen."""

from tui_agent.base.pacing import Pacer
from tui_agent.ui.paging.document import K, Needle
from tui_agent.ui.paging.lines import Row
from tui_agent.ui.paging.viewport import Viewport


async def next_match(view: Viewport[K], needle: Needle, past: tuple[K, int], backwards: bool) -> tuple[K, int] | None:
    """Wraps around at the end of the document."""
    pacer = Pacer()
    for start, is_second_lap in ((past[0], False), ((view.end if backwards else view.start)[0], True)):
        for key in view.document.find(needle, start, backwards):
            await pacer.give_way()
            if key is None:
                continue
            # The match may be in the source only, such as a Markdown marker. Then the piece's top stands for it.
            indexes = [index for index, row in enumerate(view.rows(key)) if _starts_a_match(row, needle)] or [0]
            for index in reversed(indexes) if backwards else indexes:
                if is_second_lap or ((key, index) < past if backwards else (key, index) > past):
                    return key, index
    return None


def _starts_a_match(row: Row, needle: Needle) -> bool:
    return bool(needle.pattern.search(row.line.text, row.start, row.end + len(needle.text) - 1))
