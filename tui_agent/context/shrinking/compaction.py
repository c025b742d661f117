"""Makes room in one large batch, so that the requests between two batches can be served from cache."""

import asyncio
from typing import TYPE_CHECKING

from tui_agent.base.events import Notice, Progress
from tui_agent.base.text import count
from tui_agent.context.shrinking.chooser import Chooser
from tui_agent.context.shrinking.summary import summarise
from tui_agent.providers.model import Model

if TYPE_CHECKING:
    from tui_agent.context.conversation import Conversation

# Shares of the window.
RECENT = 0.1  # Left as it is.
ROOMY = 0.35  # Stubs that get the context under this are enough.
WORTH_A_SUMMARY = 0.1
LEAST_ROOM = 0.1


def threshold(window: int) -> int:
    """Leaves room for a reply."""
    return window - max(window * 15 // 100, min(window // 4, 4000))


def is_due(conversation: "Conversation") -> bool:
    """When the last compaction could free little, the next waits until there is something to gain."""
    window, floor = conversation.window().tokens, conversation.size_after_compaction
    return conversation.tally.total > max(threshold(window), min(floor + window * LEAST_ROOM, window * 0.97))


async def compact(conversation: "Conversation", model: Model, focus: str | None = None) -> bool:
    """With a `focus`, even an empty one, it summarises whether or not it must. False if nothing could go."""
    tally, window = conversation.tally, conversation.window().tokens
    before, marks = tally.total, len(conversation.timeline.entries)
    recent = int(window * RECENT) if focus is None else 0
    in_full = dict(conversation.view)

    conversation.mark(stubs := _chooser(conversation).old_output(recent))

    old = _chooser(conversation).old_exchanges(recent)
    is_worth_it = sum(tally.of(conversation.view[number]) for number in old) > window * WORTH_A_SUMMARY
    if old and (focus is not None or (is_worth_it and tally.total > window * ROOMY) or tally.total > threshold(window)):
        conversation.emit(Progress("Summarising"))
        covered = [message for number, message in in_full.items() if number <= max(old)]
        try:
            summary, usage = await summarise(model, covered, focus or "", conversation.emit)
        except asyncio.CancelledError:
            conversation.mark(dict.fromkeys(stubs, "kept"))
            raise
        conversation.record(summary)
        conversation.mark(old, usage)

    if tally.total > threshold(window) and conversation.window().source != "guess":
        _drop_users_oldest(conversation, tally.total - threshold(window) + int(window * LEAST_ROOM))

    if has_changed := len(conversation.timeline.entries) > marks:
        advice = " What is left is pinned or yours: drop some (Ctrl+G)." if tally.total > threshold(window) else ""
        conversation.emit(Notice(f"Compacted the context from {before:,} to about {tally.total:,} tokens.{advice}"))
    conversation.size_after_compaction = tally.total
    return has_changed


async def after_overflow(conversation: "Conversation", model: Model) -> bool:
    """The count was wrong, so each call gives up more than the one before."""
    if await compact(conversation, model, focus=""):
        return True
    if latest := _chooser(conversation).old_output(recent=None):
        conversation.mark(latest)
        return True
    return _drop_users_oldest(conversation, conversation.tally.total // 3)


def _drop_users_oldest(conversation: "Conversation", excess: int) -> bool:
    if fates := _chooser(conversation).users_oldest(excess):
        conversation.mark(fates)
        cut = count(len(fates), "earlier message")
        conversation.emit(Notice(f"Your own messages fill the window, so {cut} lost attachments or left it (Ctrl+G)."))
    return bool(fates)


def _chooser(conversation: "Conversation") -> Chooser:
    return Chooser(conversation.timeline, conversation.view, conversation.tally)
