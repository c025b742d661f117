"""The messages that the agent's worker posts to the screen."""

from dataclasses import dataclass

from textual.message import Message
from textual.message_pump import MessagePump

from tui_agent.errors import AgentError
from tui_agent.events import Event
from tui_agent.messages import Fate, Reply, Result, User


@dataclass
class Happened(Message):
    events: list[Event]
    is_taken: bool = False


@dataclass
class Failed(Message):
    error: AgentError


@dataclass
class SessionOpened(Message):
    messages: list[User | Reply | Result]
    fates: dict[int, Fate]


class WorkChanged(Message):
    """Work began or ended, or the queue changed."""


class Outbox:
    def __init__(self, screen: MessagePump) -> None:
        self._screen = screen
        self._last: Message | None = None

    def post(self, message: Message) -> None:
        self._last = message
        self._screen.post_message(message)

    def emit(self, event: Event) -> None:
        """Events gather until the screen takes them, as a message for each would cost more than drawing them."""
        if isinstance(self._last, Happened) and not self._last.is_taken:
            self._last.events.append(event)
        else:
            self.post(Happened([event]))
