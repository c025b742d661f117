"""The widget that draws a viewport, and scrolls and selects in it."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from typing import Any, Generic, Self

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tui_agent.ui.clipboard import copy
from tui_agent.ui.paging.document import Document, K
from tui_agent.ui.paging.lines import Fragment, Row, Span
from tui_agent.ui.paging.selection import Selection
from tui_agent.ui.paging.viewport import Viewport
from tui_agent.ui.scheduling import Throttle
from tui_agent.ui.theme import Palette

FRAME_SECONDS = 1 / 10  # For content that changes by itself. Keys are drawn at once.
WHEEL_ROWS = 3


class Pager(Widget, Generic[K], can_focus=True):
    ALLOW_SELECT = False  # Textual's selection knows only what is on screen, with its wrap breaks.
    BINDINGS = [
        Binding("up,k", "rows(-1)", "Up", show=False),
        Binding("down,j", "rows(1)", "Down", show=False),
        Binding("pageup", "pages(-1)", "Page up", show=False),
        Binding("pagedown", "pages(1)", "Page down", show=False),
        Binding("home,g", "top", "Top", show=False),
        Binding("end,G", "follow", "End", show=False),
    ]

    def __init__(self, document: Document[K], **options: Any) -> None:
        self._framed: dict[Hashable, tuple[Strip | None, Strip]] = {}
        super().__init__(**options)
        self.view: Viewport[K] = Viewport(document)
        self.shown: list[tuple[tuple[K, int], Row]] = []
        self._selection: Selection[K] | None = None
        self._drags_scrollbar = False
        self._palette = Palette({})
        self._strips: list[Strip] = []
        self._painted: dict[Hashable, Strip] = {}
        self._frames = Throttle(self, self.draw, FRAME_SECONDS)

    def gutter_width(self) -> int:
        return 1

    def gutter_for(self, place: tuple[K, int], row: Row) -> Fragment:
        return " ", ""

    def marks_for(self, place: tuple[K, int], row: Row) -> list[Span]:
        selected = self._selection and self._selection.within(place, row)
        return [(*selected, "reverse")] if selected else []

    def banner(self) -> Fragment | None:
        """Takes the last row."""
        return None

    def drawn(self) -> None:
        """Called after each frame."""

    def clicked(self, place: tuple[K, int], times: int) -> None:
        """Called for a click that selected nothing."""

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())
        self._restyle()

    def on_unmount(self) -> None:
        self.app.theme_changed_signal.unsubscribe(self)  # Or every closed dialog would stay in memory.

    def on_resize(self) -> None:
        self._painted = {}
        self.draw()

    def changed(self) -> None:
        """Asks for a frame soon. Any number of changes share one."""
        self._frames.ask()

    def draw(self) -> None:
        self._frames.drawn()
        width, height = self.size
        if not (width and height):
            self.drawn()
            return
        banner = self.banner() if height > 1 or self.has_focus else None
        self.view.width = max(4, width - self.gutter_width() - 1)
        self.view.height = max(1, height - bool(banner))
        self.shown = self.view.visible()
        strips = self._paint_rows()
        strips += [self._plain(("", ""))] * (self.view.height - len(strips))
        before, self._strips = self._strips, strips + ([self._plain(banner)] if banner else [])
        dirty = [y for y, strip in enumerate(self._strips) if y >= len(before) or strip is not before[y]]
        if dirty:
            # With the border, because Textual keeps the escape sequences only of rows that it sends whole.
            self.refresh(Region(-self.gutter.left, dirty[0], self.outer_size.width, dirty[-1] - dirty[0] + 1))
        self.drawn()

    def refresh(self, *regions: Region, **options: Any) -> Self:
        if not regions:
            self._framed = {}
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual would put the border and the filters on a row again each time that it scrolls."""
        if crop != self.outer_size.region:
            return super().render_lines(crop)
        # A row is known by its strip's identity, which is quicker than its content. The border's are known by place.
        strips = dict(enumerate(self._strips, self.gutter.top))
        keys = [(id(strips[y]) if y in strips else y, crop) for y in range(crop.height)]
        known = dict(self._framed)
        for is_known, run in groupby(range(crop.height), lambda y: keys[y] in self._framed):
            if not is_known and (rows := list(run)):
                framed = super().render_lines(Region(0, rows[0], crop.width, len(rows)))
                # The strip is kept too, so that no other can take its identity.
                known |= {keys[y]: (strips.get(y), row) for y, row in zip(rows, framed, strict=True)}
        self._framed = {key: known[key] for key in keys}
        return [known[key][1] for key in keys]

    def render_line(self, y: int) -> Strip:
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width, self._base)

    def action_rows(self, rows: int) -> None:
        self.view.scroll(rows)
        self.draw()

    def action_pages(self, pages: int) -> None:
        self.action_rows(pages * max(1, self.view.height - 1))

    def action_top(self) -> None:
        self.view.put_on_top(self.view.start)
        self.draw()

    def action_follow(self) -> None:
        self.view.top = None
        self.draw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_rows(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_rows(WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.shown and (offset := event.get_content_offset(self)) is not None:
            self.capture_mouse()
            self._drags_scrollbar = offset.x == self.size.width - 1
            if self._drags_scrollbar:
                self.on_mouse_move(event)
            else:
                self._selection = Selection(self._point_at(event), self._point_at(event))

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        y = event.get_content_offset_capture(self).y
        if self._drags_scrollbar:
            fraction = min(max(y / max(1, self.view.height - 1), 0), 1)
            self.view.put_on_top(self.view.end if fraction == 1 else (self.view.document.at_fraction(fraction), 0))
            self.draw()
        elif self._selection:
            if not 0 <= y < self.view.height:
                self.action_rows(-1 if y < 0 else 1)
            self._selection.head = self._point_at(event)
            self.draw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        selection, self._selection, self._drags_scrollbar = self._selection, None, False
        if selection and self.shown and (head := self._point_at(event)) != selection.anchor:
            copy(self.app, Selection(selection.anchor, head).text(self.view), "the selection")
        self.draw()

    def on_click(self, event: events.Click) -> None:
        if self.shown:
            self.clicked(self._point_at(event)[0], event.chain)

    def _point_at(self, event: events.MouseEvent) -> tuple[tuple[K, int], int]:
        x, y = event.get_content_offset_capture(self)
        place, row = self.shown[min(max(y, 0), len(self.shown) - 1)]
        return place, row.offset_at(x - self.gutter_width())

    def _restyle(self) -> None:
        self._palette, self._painted = Palette(self.app.theme_variables), {}
        self._base = self._palette["$foreground on $background"]
        self.draw()

    def _paint_rows(self) -> list[Strip]:
        """A row that looks as it did in the last frame keeps its strip, and so is not sent to the terminal again."""
        known, self._painted, strips, thumb = self._painted, {}, [], self._thumb()
        for y, (place, row) in enumerate(self.shown):
            gutter, marks = self.gutter_for(place, row), tuple(self.marks_for(place, row))
            look = (row, gutter, marks, y in thumb)
            if (strip := known.get(look)) is None:
                edge = Segment("▐" if y in thumb else " ", self._base + self._palette["$faint"])
                text = _paint(row, marks, self.view.width, self._palette, self._base)
                strip = Strip([Segment(gutter[0], self._base + self._palette[gutter[1]]), *text, edge], self.size.width)
            self._painted[look] = strip
            strips.append(strip)
        blank: Fragment = ("", "")
        if blank in known:
            self._painted[blank] = known[blank]
        return strips

    def _plain(self, fragment: Fragment) -> Strip:
        if fragment not in self._painted:
            style = self._base + self._palette[fragment[1]]
            self._painted[fragment] = Strip([Segment(fragment[0], style)]).adjust_cell_length(self.size.width, style)
        return self._painted[fragment]

    def _thumb(self) -> range:
        is_at_start, is_at_end = self.shown[0][0] == self.view.start, not self.view.has_more_below()
        if is_at_start and is_at_end:
            return range(0)
        size = max(1, self.view.height // 8)
        fraction = 1 if is_at_end else self.view.document.fraction(self.shown[0][0][0])
        top = round(fraction * (self.view.height - size))
        return range(top, top + size)


def _paint(row: Row, marks: Sequence[Span], width: int, palette: Palette, base: Style) -> list[Segment]:
    """`marks` are drawn over the line's own spans, which do not overlap each other."""
    line = row.line
    filled = base + palette[line.fill]
    spans = [span for span in (*line.spans, *marks) if span[0] < row.end and span[1] > row.start]
    edges = sorted({row.start, row.end, *(min(max(edge, row.start), row.end) for span in spans for edge in span[:2])})
    styles = [filled] * (len(edges) - 1)
    for start, end, look in spans:
        for index in range(bisect_left(edges, start), min(bisect_left(edges, end), len(styles))):
            styles[index] += palette[look]
    segments = [Segment(row.prefix[0], base + palette[row.prefix[1]])]
    segments += (
        Segment(line.text[start:end], style) for (start, end), style in zip(pairwise(edges), styles, strict=True)
    )
    return Segment.adjust_line_length(segments, width, filled)
