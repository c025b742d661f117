"""The context meter."""

from itertools import accumulate

from textual.content import Content
from textual.widget import Widget

from tui_agent.base.events import ContextUsed
from tui_agent.base.text import dollars, short
from tui_agent.ui.scheduling import Throttle

KINDS = {
    "instructions": ("instructions", "$accent"),
    "tools": ("tools", "$secondary"),
    "user": ("user", "$primary"),
    "assistant": ("assistant", "$success"),
    "output": ("output", "$warning"),
}


class Meter(Widget):
    """One row where there is little room: the bar and the total. Otherwise the kinds and the spending too."""

    BORDER_TITLE = "Context"

    def __init__(self) -> None:
        super().__init__(id="meter")
        self.used: ContextUsed | None = None
        self._frames = Throttle(self, self.refresh, 0.25)

    def show(self, used: ContextUsed) -> None:
        self.used = used
        self._frames.ask()

    def render(self) -> Content:
        if not (used := self.used):
            return Content.styled("No model yet", "$foreground-muted")
        about, guess = "~" if used.estimated else "", " (a guess)" if used.window_guessed else ""
        total = f" {about}{used.percent:.0f}% · {about}{used.tokens:,} of {used.window:,} tokens{guess}"
        name = Content.styled("" if self.styles.border else "Context ", "$foreground-muted")
        if len(name) + len(total) + 8 > self.size.width:
            total = f" {about}{used.percent:.0f}% of {short(used.window)}{guess}"
        top = name + _bar(used, max(8, self.size.width - len(name) - len(total))) + total
        if self.size.height == 1:
            return top
        kinds = [
            Content.assemble(("■ ", colour), f"{name} {short(used.parts.get(kind, 0))}")
            for kind, (name, colour) in KINDS.items()
        ]
        kinds.append(Content.styled(f"free {short(max(0, used.window - used.tokens))}", "$foreground-muted"))
        rows = [Content("  ").join(row) for row in (kinds[:3], kinds[3:])]
        if max(row.cell_length for row in rows) > self.size.width:  # The total says what is free.
            rows = [Content(" ").join(row) for row in (kinds[:2], kinds[2:5])]
        return Content("\n").join([top, *rows, Content.styled(_facts(used, self.size.width), "$foreground-muted")])


def _bar(used: ContextUsed, width: int) -> Content:
    cells = [("─", "$panel")] * width
    cells[min(width - 1, width * used.compacts_at // used.window)] = ("┊", "$foreground-muted")
    start = 0
    for (_, colour), tokens in zip(KINDS.values(), accumulate(used.parts.get(kind, 0) for kind in KINDS), strict=True):
        end = min(width, -(-width * tokens // used.window))
        cells[start:end], start = [("━", colour)] * (end - start), end
    return Content.assemble(*cells).simplify()


def _facts(used: ContextUsed, width: int) -> str:
    spent = used.spent
    facts = [f"compacts at {used.compacts_at / used.window:.0%}"]
    if spent.cached_share is not None:
        facts.append(f"{spent.cached_share:.0%} cached")
    if spent.tokens_per_second:
        facts.append(f"{spent.tokens_per_second:.0f} tok/s")
    if spent.cost:
        facts.append(dollars(spent.cost))
    elif spent.tokens:
        facts.append(f"{short(spent.tokens)} spent")
    return " · ".join(facts if len(" · ".join(facts)) <= width else facts[1:])  # The bar marks the first too.
