"""The context pane: what the model will be sent, item by item."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from textual.binding import Binding

from tui_agent.base.errors import AgentError
from tui_agent.base.listings import INSTRUCTIONS, TOOLS
from tui_agent.base.messages import Fate
from tui_agent.base.text import count, one_line
from tui_agent.ui.content.entries import Plain
from tui_agent.ui.dialogs.viewer import Viewer
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Fragment, Line, Row, cropped, styled
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.panes.meter import KINDS

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent


class Items:
    """A document with a row for each item. Its keys are places in `order`."""

    def __init__(self, agent: Callable[[], "Agent"]) -> None:
        self._agent = agent
        self.order = [INSTRUCTIONS, TOOLS]

    def arrange(self, by_size: bool) -> None:
        self.order = list(range(INSTRUCTIONS, len(self._agent().messages)))
        if by_size:
            self.order.sort(key=lambda number: -self._agent().context_tokens(number))

    def first(self) -> int:
        return 0

    def last(self) -> int:
        return len(self.order) - 1

    def after(self, key: int) -> int | None:
        return key + 1 if key < self.last() else None

    def before(self, key: int) -> int | None:
        return min(key - 1, self.last()) if key else None

    def lines(self, key: int, width: int) -> Sequence[Line]:
        item = self._agent().context_item(number := self.order[min(key, self.last())])
        return [_row(self._agent().context_tokens(number), item.kind, item.fate, item.title, width)]

    def fraction(self, key: int) -> float:
        return min(1, key / len(self.order))

    def at_fraction(self, fraction: float) -> int:
        return int(fraction * self.last())

    def find(self, needle: Needle, start: int, backwards: bool) -> Iterator[int | None]:
        for key in range(start, -1, -1) if backwards else range(start, len(self.order)):
            yield key if key <= self.last() and needle.is_in(self._agent().context_item(self.order[key]).text) else None

    def count(self, needle: Needle, start: int, end: int | None) -> Iterator[int]:
        """An item counts once, as it has one row."""
        return (needle.is_in(self._agent().context_item(number).text) for number in self.order[start:end])


class ContextPane(Pane[int]):
    BINDINGS = [
        Binding("enter", "open", "Open"),
        Binding("d", "steer('dropped')", "Drop"),
        Binding("r", "steer('kept')", "Restore"),
        Binding("p", "steer('pinned')", "Pin"),
        Binding("s", "sort", "Sort"),
    ]

    def __init__(self, agent: Callable[[], "Agent"]) -> None:
        self._items = Items(agent)
        super().__init__(self._items, id="items")
        self._agent = agent
        self._is_by_size = False
        self._chosen = len(agent().messages) - 1

    def draw(self) -> None:
        if self.size.height:
            self._items.arrange(self._is_by_size)
            self._chosen = min(self._chosen, len(self._items.order) + INSTRUCTIONS - 1)
        super().draw()

    def drawn(self) -> None:
        order = "by size" if self._is_by_size else "in order"
        gone = sum(fate in ("dropped", "summarised") for fate in self._agent().fates.values())
        self.label(f"What the model is sent · {order}", count(len(self._agent().messages) - gone, "message"))

    def gutter_for(self, place: tuple[int, int], row: Row) -> Fragment:
        return ("▶", "$primary") if self._number_at(place[0]) == self._chosen else (" ", "")

    def found(self, place: tuple[int, int]) -> None:
        self._chosen = self._number_at(place[0])

    def clicked(self, place: tuple[int, int], times: int) -> None:
        self._choose(place[0])

    def on_focus(self) -> None:
        self._agent().count_exactly()

    def action_rows(self, rows: int) -> None:
        self._items.arrange(self._is_by_size)
        self._choose(self._items.order.index(self._chosen) + rows)

    def action_top(self) -> None:
        self._choose(0)

    def action_follow(self) -> None:
        self._choose(self._items.last())

    def action_sort(self) -> None:
        self._is_by_size = not self._is_by_size
        self._items.arrange(self._is_by_size)
        self._choose(0 if self._is_by_size else self._items.order.index(self._chosen))

    def action_open(self) -> None:
        title = count(self._agent().context_tokens(self._chosen), "token")
        self.run_worker(Viewer(title, Plain(self._agent().context_item(self._chosen).text, ("  ", ""))).show(self.app))

    def action_steer(self, fate: Fate) -> None:
        agent = self._agent()
        if self._chosen < 0:
            self.notify("Instructions and tools are always sent. See --system and --tools.")
            return
        is_unpinning = fate == agent.fates.get(self._chosen) == "pinned"
        try:
            agent.steer(self._chosen, "kept" if is_unpinning else fate)
        except AgentError as error:
            self.notify(one_line(str(error), 400), severity="error", markup=False)
        self.draw()

    def _number_at(self, key: int) -> int:
        return self._items.order[min(max(key, 0), self._items.last())]

    def _choose(self, key: int) -> None:
        self._chosen = self._number_at(key)
        self.view.reveal((self._items.order.index(self._chosen), 0))
        self.draw()


@lru_cache(maxsize=256)
def _row(tokens: int, kind: str, fate: Fate, title: str, width: int) -> Line:
    name, colour = KINDS[kind]
    state = "" if fate == "kept" else f"{fate} · "
    look = "" if fate in ("kept", "pinned") else "$muted"
    rest = cropped(one_line(title, 300), max(4, width - 21 - len(state)))
    return styled([(f"{tokens:7,} ", look), (f"{name:12} ", colour), (state, look or "bold $warning"), (rest, look)])
