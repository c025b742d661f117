"""Makes room in one large batch, so that the requests between two batches can be served from cache."""

import asyncio
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice, Progress
from tui_agent.base.messages import Request, Result
from tui_agent.base.text import count
from tui_agent.context.conversation import Conversation
from tui_agent.context.shrinking.chooser import Chooser, Fates
from tui_agent.context.shrinking.summary import summarise, summary_tokens
from tui_agent.context.view import View, opened
from tui_agent.providers.model import Model

# Shares of the window.
RECENT = 0.1  # Left as it is.
ROOMY = 0.35  # Stubs that get the context under this are enough.
WORTH_A_SUMMARY = 0.1
LEAST_ROOM = 0.1

WISH_TOKENS = 100  # Of the words that ask for a summary.


class FittedConversation(Conversation):
    """A conversation that keeps itself within the model's window."""

    _size_after_compaction = 0

    async def next_request(self, model: Model) -> Request:
        """When the last compaction could free little, the next waits until there is something to gain."""
        await self.counted()
        window = self.window().tokens
        if self.tally.total > max(self.limit, min(self._size_after_compaction + window * LEAST_ROOM, window * 0.97)):
            await self.compact(model)
        return self.request

    async def smaller_request(self, model: Model) -> Request | None:
        """For when the server says that the last one overflowed. Each call gives up more, and None is the end."""
        if await self.compact(model, focus="", has_overflowed=True):
            return self.request
        if latest := self._chooser.old_output(recent=None):
            self.mark(latest)
            return self.request
        return self.request if self._drop_users_oldest(self.tally.total // 3) else None

    async def compact(self, model: Model, focus: str | None = None, has_overflowed: bool = False) -> bool:
        """With a `focus`, even an empty one, it summarises whether or not it must. False if nothing could go."""
        tally, window = self.tally, self.window().tokens
        before, entries, in_full = tally.total, len(self.timeline.entries), dict(self.view)
        recent = int(window * RECENT) if focus is None else 0

        cached = None if has_overflowed else self._start_with_room_for_a_summary()
        self.mark(stubs := self._chooser.old_output(recent))

        old = self._chooser.old_exchanges(recent)
        is_worth_it = sum(tally.of(self.view[number]) for number in old) > window * WORTH_A_SUMMARY
        if old and (focus is not None or (is_worth_it and tally.total > window * ROOMY) or tally.total > self.limit):
            await self._summarise(model, old, stubs, in_full, cached, focus or "")

        if tally.total > self.limit and self.window().source != "guess":
            self._drop_users_oldest(tally.total - self.limit + int(window * LEAST_ROOM))

        if has_changed := len(self.timeline.entries) > entries:
            done = f"Compacted the context from {before:,} to about {tally.total:,} tokens."
            is_full = tally.total > self.limit
            self.emit(Notice(f"{done} What is left is pinned or yours.", "trim_context") if is_full else Notice(done))
        self._size_after_compaction = tally.total
        return has_changed

    def _start_with_room_for_a_summary(self) -> View:
        """As many whole exchanges as fit beside it."""
        window, view = self.window().tokens, dict(self.view)
        excess = self.tally.total + summary_tokens(window) + WISH_TOKENS - window
        while view and excess > 0:
            excess -= self.tally.of(last := view.popitem()[1])
            while isinstance(last, Result):
                excess -= self.tally.of(last := view.popitem()[1])
        return view

    async def _summarise(
        self, model: Model, old: Fates, stubs: Fates, in_full: View, cached: View | None, focus: str
    ) -> None:
        """What the user pins, drops or restores meanwhile stays as they have left it."""
        self.emit(Progress("Summarising"))
        fates = dict(self.timeline.fates)

        def untouched(wanted: Fates) -> Fates:
            return {n: fate for n, fate in wanted.items() if self.timeline.fates.get(n) == fates.get(n)}

        covered = [message for number, message in in_full.items() if number <= max(old)]
        request = replace(self.request, messages=opened(cached)) if cached and max(old) in cached else None
        try:
            summary, usage = await summarise(model, covered, request, focus, self.emit)
        except (asyncio.CancelledError, AgentError):
            self.mark(untouched(dict.fromkeys(stubs, "kept")))
            raise
        self.record(summary)
        self.mark(untouched(old), usage)

    def _drop_users_oldest(self, excess: int) -> bool:
        if fates := self._chooser.users_oldest(excess):
            self.mark(fates)
            cut = count(len(fates), "earlier message")
            self.emit(
                Notice(f"Your own messages fill the window, so {cut} lost attachments or left it.", "trim_context")
            )
        return bool(fates)

    @property
    def _chooser(self) -> Chooser:
        return Chooser(self.timeline, self.view, self.tally)
