"""The context pane: what the model will be sent, item by item."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from textual.binding import Binding

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Fate, Reply, Result, User
from tui_agent.base.text import count, one_line
from tui_agent.context.counting.tally import kind_of, text_of
from tui_agent.ui.content.entries import Plain
from tui_agent.ui.dialogs.viewer import Viewer
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Fragment, Line, Row, cropped, styled
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.panes.meter import KINDS

if TYPE_CHECKING:
    from tui_agent.context.conversation import Conversation

INSTRUCTIONS, TOOLS = -2, -1  # Numbered before the messages.


class Items:
    """A document with a row for each item. Its keys are places in `order`."""

    def __init__(self, conversation: Callable[[], "Conversation"]) -> None:
        self._conversation = conversation
        self.order = [INSTRUCTIONS, TOOLS]

    def arrange(self, by_size: bool) -> None:
        self.order = list(range(INSTRUCTIONS, len(self._conversation().timeline.messages)))
        if by_size:
            self.order.sort(key=lambda number: -self.tokens(number))

    def tokens(self, number: int) -> int:
        conversation = self._conversation()
        if number < 0:
            return conversation.tally.parts["instructions" if number == INSTRUCTIONS else "tools"]
        return conversation.tally.share_of(sent) if (sent := conversation.view.get(number)) else 0

    def text(self, number: int) -> str:
        conversation = self._conversation()
        if number == TOOLS:
            return "\n\n".join(f"{tool.name}: {tool.description}\n{tool.schema}" for tool in conversation.tools)
        if number == INSTRUCTIONS:
            return conversation.instructions.text
        return text_of(conversation.view.get(number) or conversation.timeline.messages[number])

    def first(self) -> int:
        return 0

    def last(self) -> int:
        return len(self.order) - 1

    def after(self, key: int) -> int | None:
        return key + 1 if key < self.last() else None

    def before(self, key: int) -> int | None:
        return min(key - 1, self.last()) if key else None

    def lines(self, key: int, width: int) -> Sequence[Line]:
        number, timeline = self.order[min(key, self.last())], self._conversation().timeline
        if number < 0:
            kind = "instructions" if number == INSTRUCTIONS else "tools"
            names = ", ".join(tool.name for tool in self._conversation().tools)
            return [_row(self.tokens(number), kind, "kept", names if number == TOOLS else self.text(number), width)]
        kind, fate = kind_of(timeline.messages[number]), timeline.fates.get(number, "kept")
        return [_row(self.tokens(number), kind, fate, self._title(number), width)]

    def fraction(self, key: int) -> float:
        return min(1, key / len(self.order))

    def at_fraction(self, fraction: float) -> int:
        return int(fraction * self.last())

    def find(self, needle: Needle, start: int, backwards: bool) -> Iterator[int | None]:
        for key in range(start, -1, -1) if backwards else range(start, len(self.order)):
            yield key if key <= self.last() and needle.is_in(self.text(self.order[key])) else None

    def _title(self, number: int) -> str:
        messages = self._conversation().timeline.messages
        message = messages[number]
        if isinstance(message, User):
            return message.text
        if isinstance(message, Reply):
            return message.text.strip() or f"calls {', '.join(call.name for call in message.calls)}"
        reply = next((messages[n] for n in range(number, -1, -1) if not isinstance(messages[n], Result)), None)
        calls = reply.calls if isinstance(reply, Reply) else ()
        return next((f"{call.name} {call.subject}" for call in calls if call.id == message.call_id), message.text)


class ContextPane(Pane[int]):
    BINDINGS = [
        Binding("enter", "open", "Open"),
        Binding("d", "steer('dropped')", "Drop"),
        Binding("r", "steer('kept')", "Restore"),
        Binding("p", "steer('pinned')", "Pin"),
        Binding("s", "sort", "Sort"),
    ]

    def __init__(self, conversation: Callable[[], "Conversation"]) -> None:
        self._items = Items(conversation)
        super().__init__(self._items, id="items")
        self._conversation = conversation
        self._is_by_size = False
        self._chosen = len(conversation().timeline.messages) - 1

    def draw(self) -> None:
        if self.size.height:
            self._items.arrange(self._is_by_size)
            self._chosen = min(self._chosen, len(self._items.order) + INSTRUCTIONS - 1)
        super().draw()

    def drawn(self) -> None:
        order = "by size" if self._is_by_size else "in order"
        self.label(f"What the model is sent · {order}", count(len(self._conversation().view), "message"))

    def gutter_for(self, place: tuple[int, int], row: Row) -> Fragment:
        return ("▶", "$primary") if self._number_at(place[0]) == self._chosen else (" ", "")

    def found(self, key: int) -> None:
        self._chosen = self._number_at(key)

    def clicked(self, key: int, times: int) -> None:
        self._choose(key)

    def on_focus(self) -> None:
        self._conversation().count_exactly(everything=True)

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
        title = count(self._items.tokens(self._chosen), "token")
        self.run_worker(Viewer(title, Plain(self._items.text(self._chosen), ("  ", ""))).show(self.app))

    def action_steer(self, fate: Fate) -> None:
        conversation = self._conversation()
        if self._chosen < 0:
            self.notify("Instructions and tools are always sent. See --system and --tools.")
            return
        is_unpinning = fate == conversation.timeline.fates.get(self._chosen) == "pinned"
        try:
            conversation.steer(self._chosen, "kept" if is_unpinning else fate)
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
