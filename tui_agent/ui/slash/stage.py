"""What a slash command has to work with."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Protocol

from textual.app import App

from tui_agent.base.events import Event

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent


class Stage(Protocol):
    app: App[Any]

    @property
    def agent(self) -> "Agent": ...

    def emit(self, event: Event) -> None: ...

    def offer(self, text: str) -> None:
        """Puts an earlier message in the prompt, selected."""

    def add_to_prompt(self, text: str) -> None: ...

    def quit(self) -> None: ...

    async def may_stop_jobs(self) -> bool:
        """Asks the user, if any are running."""

    async def move_to(self, opening: Awaitable["Agent"]) -> None:
        """Shows the session that is being opened, and closes this one."""
