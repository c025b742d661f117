"""The panes together: what each of them hears of, and which of them are in view."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from tui_agent.base.events import CommandPrinted, ContextUsed, Event, Failure, Rewound, TurnStarted
from tui_agent.base.messages import runs_in
from tui_agent.ui.content.transcript import Transcript
from tui_agent.ui.keyboard.typist import Typist
from tui_agent.ui.panes.conversation import ConversationPane
from tui_agent.ui.panes.meter import Meter
from tui_agent.ui.panes.output import OutputPane
from tui_agent.ui.panes.split import Split
from tui_agent.ui.standing import Standing

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent
    from tui_agent.ui.panes.context import ContextPane


class Deck(Container):
    def __init__(self, folder: str, agent: Callable[[], "Agent"], standing: Standing, typist: Typist) -> None:
        super().__init__(id="panes", classes="-empty")
        self.conversation = ConversationPane(folder)
        self.output = OutputPane(agent, standing, typist)
        self.split = Split(self.share_room)
        self._agent, self._typist = agent, typist
        self._is_read_at_approval = False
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
        self.share_room()

    def follow(self, event: Event) -> None:
        if not isinstance(event, CommandPrinted):
            self.conversation.transcript.apply(event)
            self.conversation.changed()
        self.output.follow(event)
        self.split.follow(event)
        if isinstance(event, Rewound | Failure | TurnStarted):
            self.conversation.view.top = None
        elif isinstance(event, ContextUsed):
            self._meter.show(event)
            if self._items and self._items.display:
                self._items.changed()

    def share_room(self) -> None:
        """Typing a line to a command needs no more room than watching it."""
        if not self.is_attached:
            return
        split, typist = self.split, self._typist
        is_read = self.screen.focused is self.output and (typist.is_to_a_screen or not typist.is_on)
        split.has_output, split.is_visited = self.output.has_runs, is_read or self._is_read_at_approval
        if not self.has_class(wanted := f"-{split.share}"):
            self.set_classes([wanted, *self.classes & {"-with-items"}])

    def on_descendant_focus(self) -> None:
        self.share_room()

    def on_descendant_blur(self) -> None:
        self.share_room()

    def fix_split(self) -> None:
        self.split.fixed = None if self.split.fixed else self.split.share
        self.share_room()

    @contextlib.contextmanager
    def asking(self, is_about_output: bool) -> Iterator[None]:
        self.split.is_asking = not is_about_output
        self.share_room()
        try:
            yield
        finally:
            self.split.is_asking = False
            self.read_output_at_approval(False)

    def read_output_at_approval(self, is_read: bool) -> None:
        self._is_read_at_approval = is_read
        self.share_room()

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
