"""The context meter."""

from textual.content import Content
from textual.widget import Widget

from tui_agent.events import ContextUsed


class Meter(Widget, can_focus=True):
    BORDER_TITLE = "Context"
    used: ContextUsed | None = None

    def show(self, used: ContextUsed) -> None:
        self.used = used
        self.refresh()

    def render(self) -> Content:
        if not (used := self.used):
            return Content.styled("No model yet", "$text-muted")
        about, guess = "~" * used.estimated, " (a guess)" * used.window_guessed
        figures = f" {about}{used.percent:.0f}% · {about}{used.tokens:,} of {used.window:,} tokens{guess}"
        width = max(4, self.size.width - len(figures))
        filled = min(width, max(1, round(width * used.percent / 100)))
        colour = "$error" if used.percent > 90 else "$warning" if used.percent > 75 else "$primary"
        return Content.assemble(("━" * filled, colour), ("─" * (width - filled), "$panel"), figures)
