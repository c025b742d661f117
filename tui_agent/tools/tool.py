"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tui_agent.base.events import Approval, Emit
from tui_agent.base.messages import Result, ToolSpec
from tui_agent.tools.arguments import schema_of
from tui_agent.workspace.checkpoints.tracker import Tracker
from tui_agent.workspace.commands.shell import Shell
from tui_agent.workspace.permissions.access import Access


@dataclass(frozen=True)
class Workplace:
    """What tools work with. A sub-agent has a copy with its own `emit` and `seen`."""

    shell: Shell
    access: Access
    tracker: Tracker
    emit: Emit
    token_limit: Callable[[], int]  # For one result.
    seen: dict[str, str] = field(default_factory=dict)  # Each file's fingerprint as the model last read or wrote it.
    is_script: bool = False  # A script is given data whole and bare, or an error.


class ToolError(Exception):
    """A call cannot be carried out. The text tells the model how to fix it."""


@dataclass(frozen=True)
class Action:
    """A call that has been checked and is ready to run."""

    run: Callable[[], Awaitable[Result]]
    approval: Approval | None = None


A = TypeVar("A")


class Tool(ABC, Generic[A]):
    name: str
    description: str
    arguments: type[A]
    freeform: str | None = None
    is_concurrent = False  # Neighbouring calls to such tools run at the same time.

    def __init__(self, place: Workplace) -> None:
        self.place = place

    @abstractmethod
    async def prepare(self, arguments: A, call_id: str) -> Action:
        """Works out what the call would do, and changes nothing."""

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.arguments), self.freeform)
