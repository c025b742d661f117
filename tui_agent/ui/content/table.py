"""Lays a table out to fit a width, wrapping the cells of its widest columns."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len

from tui_agent.ui.paging.lines import Fragment, Line, Row, styled, wrap

GAP = " │ "
NARROWEST = 8


def table_lines(
    rows: list[list[Line]], alignments: list[str], source: list[str], width: int, margin: str
) -> Iterator[Line]:
    """`source` has a line for each row, and the rule under the head."""
    widths = [max(2, *(cell_len(cell.text) for cell in column)) for column in zip(*rows, strict=True)]
    room = width - len(margin) - len(GAP) * (len(widths) - 1)
    if sum(min(w, NARROWEST) for w in widths) > room:
        yield from _as_records(rows, source, margin)
        return
    cap = next((cap for cap in range(width, NARROWEST, -1) if sum(min(w, cap) for w in widths) <= room), NARROWEST)
    spare = room - sum(min(w, cap) for w in widths)
    given_more = [column for column, w in enumerate(widths) if w > cap][:spare]
    widths = [cap + 1 if column in given_more else min(w, cap) for column, w in enumerate(widths)]

    for index, cells in enumerate(rows):
        wrapped = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
        for depth, slices in enumerate(zip_longest(*wrapped)):
            fragments: list[Fragment] = []
            for row, size, alignment in zip(slices, widths, alignments, strict=True):
                fragments += [*_padded(row, size, alignment), (GAP, "$faint")]
            yield styled(fragments[:-1], lead=(margin, ""), source=source[index + bool(index)], is_decoration=depth > 0)
        if index == 0:
            yield styled([("─┼─".join("─" * size for size in widths), "$faint")], lead=(margin, ""), source=source[1])


def _as_records(rows: list[list[Line]], source: list[str], margin: str) -> Iterator[Line]:
    """For a table with too many columns to stand side by side."""
    for cells, written in zip(rows[1:] or rows, source[2:] or source, strict=False):
        pairs = (
            ((f"{head.text}: ", "$muted"), (f"{cell.text}  ", "")) for head, cell in zip(rows[0], cells, strict=True)
        )
        fragments = [fragment for pair in pairs for fragment in pair]
        yield styled(
            fragments, lead=(f"{margin}• ", "$muted"), hang=(f"{margin}  ", ""), wraps_at_words=True, source=written
        )


def _padded(row: Row | None, width: int, alignment: str) -> list[Fragment]:
    if row is None:
        return [(" " * width, "")]
    text, at = row.line.text, row.start
    stop = at + len(text[at : row.end].rstrip())
    spare = width - cell_len(text[at:stop])
    before = {"right": spare, "center": spare // 2}.get(alignment, 0)
    fragments: list[Fragment] = [(" " * before, "")]
    for start, end, look in row.line.spans:
        if start < stop and end > at:
            start, end = max(start, at), min(end, stop)
            fragments += [(text[at:start], ""), (text[start:end], look)]
            at = end
    return [*fragments, (text[at:stop] + " " * (spare - before), "")]
