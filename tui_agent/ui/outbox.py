"""Posts the agent's events to the screen, in batches."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from tui_agent.base.events import Delta, Event, Notice, Requesting
from tui_agent.ui.content.transcript import Transcript

GATHERING = 0.016  # Seconds: one frame of a monitor.
TRICKLE_PAUSE = 0.1  # The panes draw no more often, and one read of many tokens costs far less than many reads of one.
TRICKLE_SIZE = 400  # Characters in one read.
TRICKLE_AFTER = 0.2  # A reply that is over sooner than this after its first word is never delayed.


@dataclass
class Happened(Message):
    events: list[Event]


@dataclass
class SessionOpened(Message):
    transcript: Transcript


class Outbox:
    def __init__(self, screen: MessagePump) -> None:
        self._screen = screen
        self._events: list[Event] = []
        self._is_holding = False
        self._first_word_at = 0.0
        self._unread = 0

    def emit(self, event: Event) -> None:
        """Events gather for a moment, as a message for each would cost more than drawing them."""
        if not self._events and not self._is_holding:
            asyncio.get_running_loop().call_later(GATHERING, self._flush)
        self._events.append(event)
        if isinstance(event, Requesting):
            self._first_word_at = self._unread = 0
        elif isinstance(event, Delta):
            self._first_word_at, self._unread = self._first_word_at or time.monotonic(), len(event.text)

    async def catch_up(self) -> None:
        """Lets a reply that trickles in gather in the socket."""
        is_trickle, self._unread = 0 < self._unread < TRICKLE_SIZE, 0
        if is_trickle and time.monotonic() - self._first_word_at > TRICKLE_AFTER:
            await asyncio.sleep(TRICKLE_PAUSE)

    async def replace_session(self, opening: Awaitable[Transcript]) -> None:
        """Events wait meanwhile. Only the notices carry over to the new session."""
        self._flush()
        self._is_holding = True
        try:
            self._screen.post_message(SessionOpened(await opening))
            self._events = [event for event in self._events if isinstance(event, Notice)]
        finally:
            self._is_holding = False
            self._flush()

    def _flush(self) -> None:
        if self._events and not self._is_holding:
            self._screen.post_message(Happened(self._events))
            self._events = []
