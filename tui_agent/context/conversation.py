"""The conversation as the loop sees it: what to send next, and where to record what happens."""

import asyncio
from collections.abc import Callable

from tui_agent.base.errors import AgentError
from tui_agent.base.events import ContextUsed, Emit, Marked, Recorded, Rewound
from tui_agent.base.messages import Fate, Marks, Message, Reply, Request, Result, ToolSpec, Usage, User, exchanges
from tui_agent.context.counting.spending import Spending
from tui_agent.context.counting.tally import Tally
from tui_agent.context.counting.tokenizer import Tokenizer
from tui_agent.context.shrinking import compaction
from tui_agent.context.view import View, sendable, view_of
from tui_agent.providers.model import Model
from tui_agent.providers.server import Window
from tui_agent.sessions.records import Instructions, Redo, Rewind
from tui_agent.sessions.timeline import Timeline

NEAR_THE_LIMIT = 0.7  # Of the window. From here on, a request waits for exact counts...
COUNTING_PATIENCE = 2  # ...for this many seconds.


class Conversation:
    def __init__(
        self,
        timeline: Timeline,
        instructions: Instructions,
        tools: Callable[[], list[ToolSpec]],
        window: Callable[[], Window],
        tokenizer: Tokenizer,
        emit: Emit,
    ) -> None:
        self.timeline = timeline
        self.instructions = instructions
        self.window = window
        self.emit = emit
        self.tally = Tally(tokenizer)
        self.view: View = {}
        self.size_after_compaction = 0
        self.queued: list[User] = []  # What the user sent during this round.
        self.reports: list[User] = []  # Jobs that ended. They wait for the next request, and do not cause one.
        self._describe_tools = tools
        self._spending = Spending(timeline.entries)
        self._counting: asyncio.Task[None] | None = None
        self.rebuild()

    async def next_request(self, model: Model) -> Request:
        self.record_all(self.reports)
        self.record_all(self.queued)
        if self.tally.total > NEAR_THE_LIMIT * self.window().tokens and self._counting:
            await asyncio.wait([self._counting], timeout=COUNTING_PATIENCE)
        if compaction.is_due(self):
            await compaction.compact(self, model)
        return self._request()

    async def smaller_request(self, model: Model) -> Request | None:
        """For when the server says that the last one overflowed. None if nothing more can go."""
        return self._request() if await compaction.after_overflow(self, model) else None

    def record(self, message: Message) -> None:
        if self.timeline.instructions != self.instructions:
            self.timeline.append(self.instructions)
        self.timeline.append(message)
        number = len(self.timeline.messages) - 1
        if isinstance(message, Result) and number - 1 not in self.view:  # Its reply was dropped while it ran.
            self.rebuild()
        else:
            self.view[number] = message
            self.tally.add(message)
        self._spending.add(message)
        self.emit(Recorded(message))
        self.emit(self.used)
        window, unconfirmed = self.window().tokens, self.tally.unconfirmed
        is_in_doubt = unconfirmed > max(self.tally.total / 3, window / 10)
        is_uncounted = isinstance(message, Reply) and self.tally.is_estimate and message.ending == "complete"
        if is_in_doubt or is_uncounted or self.tally.total > NEAR_THE_LIMIT * window:
            self.count_exactly()

    def record_all(self, waiting: list[User]) -> None:
        while waiting:
            self.record(waiting[0])
            del waiting[0]  # Only once it is safe on disk.

    def answer_open_calls(self, text: str) -> None:
        for call in self.timeline.open_calls():
            self.record(Result(text, "interrupted", call.id))

    def check_fits(self, message: User) -> None:
        tokens, window = self.tally.of(message), self.window()
        if window.source != "guess" and tokens > (room := window.tokens - self.tally.fixed):
            way_out = (
                "Name its files without the @" if message.attachments else "Shorten it, or save it and name the file"
            )
            raise AgentError(
                f"That message is about {tokens:,} tokens, and the model's window has room for "
                f"{max(0, room):,}. {way_out}."
            )

    def mark(self, fates: dict[int, Fate], usage: Usage | None = None, is_users: bool = False) -> None:
        if fates:
            self.timeline.append(marks := Marks(fates, usage, is_users))
            self._spending.add(marks)
            self.emit(Marked(fates))
            self.rebuild()

    def steer(self, number: int, fate: Fate) -> None:
        """The user's own drop, restore or pin. A reply takes its results along, and a result needs its reply."""
        exchange = next(one for one in exchanges(self.timeline.messages) if number in one)
        if number == exchange[0] and fate != "pinned":
            along = list(exchange)
        else:
            along = [] if fate == "dropped" else [exchange[0]]
        others = [n for n in along if self.timeline.fates.get(n) != "pinned"]
        self.mark(dict.fromkeys(others, "kept" if fate == "pinned" else fate) | {number: fate}, is_users=True)

    def rewind(self, keep: int, can_redo: bool = True) -> None:
        self.timeline.append(Rewind(keep, can_redo))
        self.emit(Rewound(keep, dict(self.timeline.fates)))
        self.rebuild()
        if not self.timeline.messages:
            self.emit(self.used)

    def redo(self) -> None:
        known = len(self.timeline.messages)
        self.timeline.append(Redo())
        for message in self.timeline.messages[known:]:
            self.emit(Recorded(message))
        self.emit(Marked(dict(self.timeline.fates)))
        self.rebuild()

    def rebuild(self) -> None:
        """For when anything but the end has changed, the tools included."""
        self.view, self.tools = view_of(self.timeline), self._describe_tools()
        trusted = set(self.timeline.messages[self.timeline.rewritten_at :])
        self.tally.reset(self.instructions.text, self.tools, self.view.values(), trusted)
        if self.timeline.messages:
            self.emit(self.used)

    def count_exactly(self, everything: bool = False) -> None:
        """In the background. The meter follows when the counts are in."""

        async def count() -> None:
            while await self.tally.refine(everything):
                self.emit(self.used)

        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(count())

    async def close(self) -> None:
        if self._counting and self._counting.cancel():
            await asyncio.wait([self._counting])

    @property
    def used(self) -> ContextUsed:
        window, tally = self.window(), self.tally
        limit, is_guess = compaction.threshold(window.tokens), window.source == "guess"
        return ContextUsed(
            tally.total, window.tokens, tally.is_estimate, is_guess, limit, tally.parts, self._spending.now
        )

    def result_limit(self) -> int:
        """The tokens that one tool result may take. At this share, compaction comes less than one round in ten."""
        return min(max(self.window().tokens // 24, 300), 4000)

    def _request(self) -> Request:
        return Request(self.instructions.text, self.tools, sendable(self.view))
