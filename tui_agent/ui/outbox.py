"""The messages that the agent's worker posts to the screen."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from tui_agent.errors import AgentError
from tui_agent.events import Event, Notice
from tui_agent.ui.content.transcript import Transcript

GATHERING = 0.016  # Seconds: one frame of a monitor.


@dataclass
class Happened(Message):
    events: list[Event]


@dataclass
class Failed(Message):
    error: AgentError


@dataclass
class SessionOpened(Message):
    transcript: Transcript


class WorkChanged(Message):
    """Work began or ended, or the queue changed."""


class Outbox:
    def __init__(self, screen: MessagePump) -> None:
        self._screen = screen
        self._events: list[Event] = []
        self._is_holding = False

    def post(self, message: Message) -> None:
        self._flush()
        self._screen.post_message(message)

    def emit(self, event: Event) -> None:
        """Events gather for a moment, as a message for each would cost more than drawing them."""
        if not self._events and not self._is_holding:
            asyncio.get_running_loop().call_later(GATHERING, self._flush)
        self._events.append(event)

    async def replace_session(self, opening: Awaitable[Transcript]) -> None:
        """Events wait meanwhile, and so may come from a thread. Only the notices carry over to the new session."""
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
