"""The panes together: what each of them hears of, and which of them are in view."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from tui_agent.base.events import CommandPrinted, ContextUsed, Event, Failure, Rewound, TurnStarted
from tui_agent.base.messages import runs_in
from tui_agent.ui.content.transcript import Transcript
from tui_agent.ui.panes.conversation import ConversationPane
from tui_agent.ui.panes.meter import Meter
from tui_agent.ui.panes.output import OutputPane

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent
    from tui_agent.ui.panes.context import ContextPane


class Deck(Container):
    def __init__(self, folder: str, agent: Callable[[], "Agent"]) -> None:
        super().__init__(id="panes")
        self.conversation = ConversationPane(folder)
        self.output = OutputPane(agent)
        self._agent = agent
        self._meter = Meter()
        self._items: ContextPane | None = None

    def compose(self) -> ComposeResult:
        yield from (self.conversation, self.output, self._meter)

    def load(self, transcript: Transcript) -> None:
        if self.conversation.transcript.folds_reasoning:
            transcript.fold_reasoning(True)
        self.conversation.transcript = transcript
        self.output.load(runs_in(transcript.messages))
        for run in self.output.runs:
            transcript.update_run(run)
        self.conversation.action_follow()

    def follow(self, event: Event) -> None:
        if not isinstance(event, CommandPrinted):
            self.conversation.transcript.apply(event)
            self.conversation.changed()
        self.output.follow(event)
        if isinstance(event, Rewound | Failure | TurnStarted):
            self.conversation.view.top = None
        elif isinstance(event, ContextUsed):
            self._meter.show(event)
            if self._items and self._items.display:
                self._items.changed()

    async def context_pane(self) -> "ContextPane":
        """Made when it is first opened."""
        from tui_agent.ui.panes.context import ContextPane

        if not self._items:
            self._items = ContextPane(self._agent)
            await self.mount(self._items, after=self.output)
        return self._items

    def bring_into_view(self, visited: Widget) -> None:
        """The context pane takes the output pane's place while it is visited."""
        self.set_class(visited is self._items, "-with-items")
