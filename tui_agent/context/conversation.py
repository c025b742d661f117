"""The conversation: where what happens is recorded, and what of it the model is sent."""

import asyncio
from collections.abc import Callable

from tui_agent.base.errors import AgentError
from tui_agent.base.events import ContextUsed, Emit, Marked, Rewound
from tui_agent.base.messages import Call, Fate, Marks, Message, Reply, Request, Result, ToolSpec, Usage, User, exchanges
from tui_agent.context.counting.spending import Spending
from tui_agent.context.counting.tally import Tally
from tui_agent.context.counting.tokenizer import Tokenizer
from tui_agent.context.view import View, sendable, view_of
from tui_agent.providers.server import Window
from tui_agent.sessions.records import Instructions, Redo, Rewind
from tui_agent.sessions.timeline import Timeline

WORST_GUESS = 2  # The most by which an estimate is too low, as a share of it.
COUNTING_PATIENCE = 2  # Seconds that a request waits for exact counts.
UNSAVED = "[The rest of this call's result could not be saved.]"


class Conversation:
    def __init__(
        self,
        timeline: Timeline,
        instructions: Instructions,
        tools: list[ToolSpec],
        window: Callable[[], Window],
        tokenizer: Tokenizer,
        emit: Emit,
        heeded: set[str],
    ) -> None:
        """`heeded` is kept to the paths of the files that the model can see attached."""
        self._heeded = heeded
        self.timeline = timeline
        self.instructions = instructions
        self.tools = tools
        self.window = window
        self.emit = emit
        self.tally = Tally(tokenizer)
        self.view: View = {}
        self.told_mode: str | None = None  # The last that the model can still see itself told of.
        self._spending = Spending(timeline.entries)
        self._counting: asyncio.Task[None] | None = None
        self._rebuild()

    @property
    def request(self) -> Request:
        return Request(self.instructions.text, self.tools, sendable(self.view))

    @property
    def used(self) -> ContextUsed:
        window, tally = self.window(), self.tally
        is_guess = window.source == "guess"
        return ContextUsed(
            tally.total, window.tokens, tally.is_estimate, is_guess, self.limit, tally.parts, self._spending.now
        )

    @property
    def limit(self) -> int:
        """The tokens from which it is compacted. This leaves room for a reply."""
        window = self.window().tokens
        return window - max(window * 15 // 100, min(window // 4, 4000))

    def record(self, message: Message) -> None:
        if self.timeline.instructions != self.instructions:
            self.timeline.append(self.instructions)
        self.timeline.append(message)
        number = len(self.timeline.messages) - 1
        if isinstance(message, Result) and number - 1 not in self.view:  # Its reply was dropped while it ran.
            self._rebuild()
        else:
            self.view[number] = message
            self.tally.add(message)
        self._note_what_is_told(message)
        self._spending.add(message)
        self.emit(message)
        self.emit(self.used)
        is_in_doubt = self.tally.guessed > max(self.tally.total / 3, self.window().tokens / 10)
        is_answer = isinstance(message, Reply) and message.ending == "complete" and not message.calls
        if is_in_doubt or (is_answer and self.tally.is_estimate) or self._may_be_full:
            self.count_exactly()

    def record_all(self, waiting: list[User]) -> None:
        while waiting:
            self.record(waiting[0])
            del waiting[0]  # Only once it is safe on disk.

    def answer_open_calls(self, outcome_of: Callable[[Call], Result]) -> None:
        """A disk that has no room for a whole result may have it for the start."""
        for result in map(outcome_of, self.timeline.open_calls()):
            try:
                self.record(result)
            except AgentError:
                start = result.text.partition("\n")[0][:200]
                self.record(Result(f"{start}\n{UNSAVED}", result.status, result.call_id, seen=result.seen))

    def check_fits(self, message: User) -> None:
        """The blame goes to whichever is larger, the message or what is sent with every message."""
        tokens, fixed, window = self.tally.of(message), self.tally.fixed, self.window()
        if window.source == "guess" or tokens <= (room := window.tokens - fixed):
            return
        if fixed > tokens:
            raise AgentError(
                f"The instructions and tools are about {fixed:,} tokens, and the model's window is {window.tokens:,}. "
                "Shorten AGENTS.md, the skills or the system prompt and start a new session, or serve a larger window."
            )
        way_out = "Name its files without the @" if message.attachments else "Shorten it, or save it and name the file"
        raise AgentError(
            f"That message is about {tokens:,} tokens, and the model's window has room for {max(0, room):,}. {way_out}."
        )

    def mark(self, fates: dict[int, Fate], usage: Usage | None = None, is_users: bool = False) -> None:
        if fates:
            self.timeline.append(marks := Marks(fates, usage, is_users))
            self._spending.add(marks)
            self.emit(Marked(fates))
            self._rebuild()
            self.emit(self.used)

    def steer(self, number: int, fate: Fate) -> None:
        """The user's own drop, restore or pin. A reply takes its results along, and a result needs its reply."""
        exchange = next(one for one in exchanges(self.timeline.messages) if number in one)
        if number == exchange[0] and fate != "pinned":
            along = list(exchange)
        else:
            along = [] if fate == "dropped" else [exchange[0]]
        others = [n for n in along if self.timeline.fates.get(n) != "pinned"]
        self.mark(dict.fromkeys(others, "kept" if fate == "pinned" else fate) | {number: fate}, is_users=True)

    def rewind(self, keep: int, can_redo: bool = True, keeps_files: bool = False) -> None:
        self.timeline.append(Rewind(keep, can_redo, keeps_files))
        self.emit(Rewound(keep, dict(self.timeline.fates)))
        self._rebuild()
        self.emit(self.used)

    def redo(self) -> None:
        known = len(self.timeline.messages)
        self.timeline.append(Redo())
        for message in self.timeline.messages[known:]:
            self.emit(message)
        self.emit(Marked(dict(self.timeline.fates)))
        self._rebuild()
        self.emit(self.used)

    def count_exactly(self, everything: bool = False) -> None:
        """In the background. The meter follows when the counts are in."""

        async def count() -> None:
            while await self.tally.refine(everything):
                self.emit(self.used)

        if not self._counting or self._counting.done():
            self._counting = asyncio.create_task(count())

    async def counted(self) -> None:
        """Waits a little for exact counts, where they could decide whether the next request fits."""
        if self._may_be_full and self._counting:
            await asyncio.wait([self._counting], timeout=COUNTING_PATIENCE)

    async def close(self) -> None:
        if self._counting and self._counting.cancel():
            await asyncio.wait([self._counting])

    @property
    def _may_be_full(self) -> bool:
        return self.tally.total + self.tally.guessed * WORST_GUESS > self.limit

    def _rebuild(self) -> None:
        """For when anything but the end has changed."""
        self.view = view_of(self.timeline)
        trusted = set(self.timeline.messages[self.timeline.rewritten_at :])
        self.tally.reset(self.instructions.text, self.tools, self.view.values(), trusted)
        self.told_mode = None
        self._heeded.clear()
        for message in self.view.values():
            self._note_what_is_told(message)

    def _note_what_is_told(self, message: Message) -> None:
        if isinstance(message, User):
            self.told_mode = message.mode or self.told_mode
            self._heeded.update(file.path for file in message.attachments)
