"""Asks the model to sum up the work so far."""

import asyncio
from collections.abc import Sequence

from tui_agent.context.counting.tally import text_of
from tui_agent.errors import AgentError
from tui_agent.events import Emit, Event, Notice, Retrying
from tui_agent.messages import Interrupted, Message, Prompt, Reply, Usage, User
from tui_agent.providers.model import Model
from tui_agent.text import one_line
from tui_agent.tokens import within_tokens

REQUEST = (
    "Summarise the work above, so that you can carry on from the summary alone: what was done and found, "
    "the files involved, what failed, and what is left. Be exact, and use under {words} words.{focus}"
)
HEADING = "[Summary of the earlier work, which is no longer in your context]\n"
SPEAKERS = {"user": "User", "reply": "You", "result": "Result"}
LONGEST_ITEM = 2000


async def summarise(model: Model, messages: Sequence[Message], focus: str, emit: Emit) -> tuple[User, Usage | None]:
    """If the model fails, the summary is the last one and a list of the calls made since."""

    def only_retries(event: Event) -> None:
        if isinstance(event, Retrying):
            emit(event)

    window = model.server.window.tokens
    budget = min(window // 12, 3000)
    earlier = "\n".join(m.text.removeprefix(HEADING) for m in messages if isinstance(m, User) and m.origin == "summary")
    request = REQUEST.format(words=budget // 2, focus=focus and f" Focus on: {focus}")
    transcript = _last_within(earlier, [_line(m, window) for m in messages if m.text != HEADING + earlier], window // 2)
    try:
        reply = await model.sibling(only_retries).ask(Prompt("", [], [User(f"{transcript}\n\n{request}")]))
    except Interrupted:  # Half a summary is not half an answer.
        raise asyncio.CancelledError from None
    except AgentError as error:
        emit(Notice(f"The summary failed, so a list of the calls stands in for it. {error}"))
        reply = Reply()
    calls = [f"{c.name}: {one_line(c.subject, 100)}" for m in messages if isinstance(m, Reply) for c in m.calls]
    text = reply.text.strip() or _last_within(earlier[: budget * 2], calls, budget)
    return User(HEADING + within_tokens(lambda size: text[:size], budget), origin="summary"), reply.usage


def _line(message: Message, window: int) -> str:
    text, longest = text_of(message), min(LONGEST_ITEM, window // 16)
    shown = text if len(text) <= longest else f"{text[: longest // 2]} […] {text[-longest // 2 :]}"
    return f"{SPEAKERS[message.type]}: {shown}"


def _last_within(start: str, lines: list[str], limit: int) -> str:
    rest = "\n".join(lines)
    return within_tokens(lambda size: f"{start}\n{rest[-max(1, size - len(start)) :]}".strip(), limit)
