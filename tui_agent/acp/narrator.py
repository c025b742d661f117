"""Tells the editor what happens in a session, or what happened in a stored one."""

import asyncio
from collections.abc import Iterable

from tui_agent.acp.cards import Card, Cards
from tui_agent.acp.updates import Updates, image_block, text_block
from tui_agent.base.errors import Remedy
from tui_agent.base.events import (
    ContextUsed,
    Delta,
    Event,
    Inner,
    Notice,
    Progress,
    Requesting,
    Retrying,
    TurnEnded,
    TurnStarted,
)
from tui_agent.base.messages import Json, Message, Reply, Result, User
from tui_agent.base.pacing import Pacer
from tui_agent.base.text import duration

CHUNKS = {"reasoning": "agent_thought_chunk", "text": "agent_message_chunk"}
SLOW = 1  # Seconds that a step takes before it is shown.
REMEDIES: dict[Remedy | None, str] = {
    "choose_model": "Pick one in the editor's model menu, or with /model.",
    "trim_context": "Use /compact, or start a new session.",
    "new_session": "Start a new session for that.",
    "go_on": "Say “go on” for more.",
}


def with_remedy(text: str, remedy: Remedy | None) -> str:
    return f"{text} {REMEDIES.get(remedy, '')}".rstrip()


class SlowStep:
    """A download or the like, as a card that lasts until anything else happens."""

    def __init__(self, cards: Cards) -> None:
        self._cards, self._text = cards, ""
        self._timer: asyncio.TimerHandle | None = None
        self._card: Card | None = None

    def show(self, text: str) -> None:
        self._text = text
        self._timer = self._timer or asyncio.get_running_loop().call_later(SLOW, self._draw)

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._card:
            self._cards.end(self._card, is_ok=True)
        self._timer = self._card = None

    def _draw(self) -> None:
        self._timer = None
        if self._card:
            self._card.title = self._text
            self._cards.update(self._card, title=self._text)
        else:
            self._card = self._cards.add(self._text, status="in_progress")


class Narrator:
    def __init__(self, updates: Updates, cards: Cards) -> None:
        self._updates, self._cards = updates, cards
        self._is_in_turn = False
        self._usage: Json = {}
        self.slow_step = SlowStep(cards)

    def follow(self, event: Event) -> None:
        if not isinstance(event, Progress | ContextUsed):
            self.slow_step.end()
        match event:
            case TurnStarted() | TurnEnded():
                self._is_in_turn = isinstance(event, TurnStarted)
            case Requesting():
                self._updates.end_message()
            case Delta(part, text) if part in CHUNKS:
                self._updates.chunk(CHUNKS[part], text_block(text))
            case Progress(text):
                self.slow_step.show(text)
            case Notice(text, remedy):
                self._updates.notice(with_remedy(text, remedy))
            case Retrying(reason, seconds):
                self._updates.notice(f"{reason} Starting the reply again in {duration(seconds)}.")
            case ContextUsed():
                self._meter(event)
            case _ if self._is_in_turn:  # /redo brings messages back too, but the editor never dropped them.
                self._cards.follow(event)

    async def replay(self, messages: Iterable[Message]) -> None:
        pacer = Pacer()
        for message in messages:
            self._updates.end_message()
            if isinstance(message, User) and (message.is_typed or message.origin == "command"):
                for block in (text_block(message.as_typed), *map(image_block, message.images)):
                    self._updates.chunk("user_message_chunk", block)
            elif isinstance(message, Reply):
                for kind, text in zip(CHUNKS.values(), (message.reasoning, message.text), strict=True):
                    if text:
                        self._updates.chunk(kind, text_block(text))
            for event in _with_inner(message):
                self._cards.follow(event)
            await pacer.give_way()

    def _meter(self, used: ContextUsed) -> None:
        cost = {} if used.spent.cost is None else {"cost": {"amount": used.spent.cost, "currency": "USD"}}
        if (usage := {"used": used.tokens, "size": used.window, **cost}) != self._usage:
            self._usage = usage
            self._updates.send("usage_update", **usage)


def _with_inner(message: Message) -> Iterable[Event]:
    """In the order that they first came."""
    if isinstance(message, Result):
        yield from (Inner(message.call_id, event) for inner in message.inner for event in _with_inner(inner))
    yield message
