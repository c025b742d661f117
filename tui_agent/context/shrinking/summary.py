"""Asks the model to sum up the work so far."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Emit, Event, Notice, Progress, Retrying
from tui_agent.base.messages import Interrupted, Message, Reply, Request, Usage, User, is_summary, text_of
from tui_agent.base.text import one_line
from tui_agent.base.tokens import within_tokens
from tui_agent.providers.failures import ContextOverflow, Declined, ServerError
from tui_agent.providers.model import Model

REQUEST = (
    "Summarise the work above, so that you can carry on from the summary alone: what was done and found, "
    "the files involved, what failed, and what is left. Be exact, and use under {words} words.{focus}"
)
HEADING = "[Summary of the earlier work, which is no longer in your context]\n"
SPEAKERS = {"user": "User", "reply": "You", "result": "Result"}
LONGEST_ITEM, SHORTEST_ITEM = 2000, 60
SHORTEST_TRANSCRIPT = 1000  # Tokens.
GAP, LEFT_OUT = " […] ", "[The oldest steps are left out.]\n"


async def summarise(
    model: Model, messages: Sequence[Message], cached: Request | None, focus: str, emit: Emit
) -> tuple[User, Usage | None]:
    """It is asked for at the end of the `cached` request, which costs next to nothing, or else of a transcript.

    If the model writes none, it is the last one and a list of the calls made since. A server's failure is raised.
    """

    def only_waits(event: Event) -> None:
        if isinstance(event, Retrying | Progress):
            emit(event)

    async def ask(request: Request) -> Reply:
        try:
            return await writer.ask(request)
        except Interrupted:  # Half a summary is not half an answer.
            raise asyncio.CancelledError from None

    window, writer, reply = model.server.window.tokens, model.sibling(only_waits), Reply()
    budget = summary_tokens(window)
    earlier = "\n".join(m.text.removeprefix(HEADING) for m in messages if is_summary(m))
    wish = REQUEST.format(words=budget // 2, focus=focus and f" Focus on: {focus}")
    if cached:
        with contextlib.suppress(AgentError):
            asking = User(f"{wish} Call no tool.", origin="note")
            reply = await ask(replace(cached, messages=[*cached.messages, asking], wants_words=True))
    if reply.calls or not reply.text.strip():
        items = [f"{SPEAKERS[m.type]}: {text_of(m)}" for m in messages if m.text != HEADING + earlier]
        reply = await _from_transcript(ask, lambda limit: f"{_within(earlier, items, limit)}\n\n{wish}", window)
    if not reply.text.strip():
        emit(Notice("The model wrote no summary, so a list of the calls stands in for it."))
    calls = [f"{c.name}: {one_line(c.subject, 100)}" for m in messages if isinstance(m, Reply) for c in m.calls]
    text = reply.text.strip() or _within(earlier[: budget * 2], calls, budget)
    return User(HEADING + within_tokens(lambda size: text[:size], budget), origin="summary"), reply.usage


async def _from_transcript(
    ask: Callable[[Request], Awaitable[Reply]], text: Callable[[int], str], window: int
) -> Reply:
    """The window may be a guess, so a transcript that may have been too long is tried shorter."""
    limit = window // 2
    while True:
        try:
            return await ask(Request("", [], [User(text(limit))]))
        except Declined:
            return Reply()
        except ServerError as error:
            if limit <= SHORTEST_TRANSCRIPT or not (isinstance(error, ContextOverflow) or error.is_unexplained):
                raise
            limit //= 4


def summary_tokens(window: int) -> int:
    return min(window // 12, 3000)


def _within(start: str, items: list[str], limit: int) -> str:
    """Every item, with the long ones cut to one length. Only if even that cannot fit do the oldest go."""

    def cut(size: int) -> str:
        room, longest = max(1, size - len(start)), LONGEST_ITEM
        while longest > SHORTEST_ITEM and sum(min(len(item), longest) + 1 for item in items) > room:
            longest = longest * 3 // 4
        rest = "\n".join(_ends_of(item, longest) for item in items)
        return f"{start}\n{rest if len(rest) <= room else LEFT_OUT + rest[-room:]}".strip()

    return within_tokens(cut, limit)


def _ends_of(text: str, size: int) -> str:
    half = (size - len(GAP)) // 2
    return text if len(text) <= size else text[:half] + GAP + text[-half:]
