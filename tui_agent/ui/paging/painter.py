"""Turns a row into the segments that Textual draws."""

from collections.abc import Sequence
from itertools import pairwise

from rich.segment import Segment
from rich.style import Style

from tui_agent.ui.paging.lines import Row, Span
from tui_agent.ui.theme import Palette


def paint(row: Row, marks: Sequence[Span], width: int, palette: Palette, base: Style) -> list[Segment]:
    """`marks` are drawn over the line's own spans, which do not overlap each other."""
    line = row.line
    filled = base + palette[line.fill]
    spans = [span for span in (*line.spans, *marks) if span[0] < row.end and span[1] > row.start]
    edges = {row.start, row.end, *(min(max(edge, row.start), row.end) for span in spans for edge in span[:2])}
    segments = [Segment(row.prefix[0], base + palette[row.prefix[1]])]
    for start, end in pairwise(sorted(edges)):
        style = filled
        for span in spans:
            if span[0] <= start < span[1]:
                style += palette[span[2]]
        segments.append(Segment(line.text[start:end], style))
    return Segment.adjust_line_length(segments, width, filled)
