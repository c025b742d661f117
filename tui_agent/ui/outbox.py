"""The messages that the agent's worker posts to the screen."""

from collections.abc import Awaitable
from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from tui_agent.errors import AgentError
from tui_agent.events import Event, Notice
from tui_agent.ui.content.transcript import Transcript


@dataclass
class Happened(Message):
    events: list[Event]
    is_taken: bool = False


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
        self._last: Message | None = None
        self._held: list[Event] | None = None

    def post(self, message: Message) -> None:
        self._last = message
        self._screen.post_message(message)

    def emit(self, event: Event) -> None:
        """Events gather until the screen takes them, as a message for each would cost more than drawing them."""
        if self._held is not None:
            self._held.append(event)
        elif isinstance(self._last, Happened) and not self._last.is_taken:
            self._last.events.append(event)
        else:
            self.post(Happened([event]))

    async def replace_session(self, opening: Awaitable[Transcript]) -> None:
        """Events wait meanwhile, and so may come from a thread. Only the notices carry over to the new session."""
        held: list[Event] = []
        self._held = held
        try:
            self.post(SessionOpened(await opening))
            held = [event for event in held if isinstance(event, Notice)]
        finally:
            self._held = None
            for event in held:
                self.emit(event)
