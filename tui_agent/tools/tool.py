"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, Decision, Emit
from tui_agent.base.messages import Json, Result, ToolSpec, User
from tui_agent.tools.arguments import checked, schema_of
from tui_agent.tools.screens import Screens
from tui_agent.workspace.workspace import Workspace

SCRIPT_TOKENS = 1_250_000  # Enough for a file of 10 MB.


@dataclass(frozen=True)
class Caller:
    """Whoever makes the calls: the main agent, a sub-agent or a script."""

    workspace: Workspace
    emit: Emit
    window: Callable[[], int]  # In tokens.
    name: str = ""  # For its approvals. The main agent needs none.
    is_script: bool = False  # A script is given data whole and bare, or an error.
    seen: dict[str, str] = field(default_factory=dict)  # Each file's fingerprint as it last read or wrote it.
    reports: list[User] = field(default_factory=list)  # Of its jobs that have ended.
    screens: Screens = field(default_factory=Screens)

    @property
    def token_limit(self) -> int:
        """For one result. At this share of the window, compaction comes less than one round in ten."""
        return SCRIPT_TOKENS if self.is_script else min(max(self.window() // 24, 300), 4000)


class ToolError(AgentError):
    """A call cannot be carried out. The text tells the model how to fix it."""


@dataclass(frozen=True)
class Pending:
    """The rest of a call, which happens only once it is approved."""

    approval: Approval
    proceed: Callable[[Decision], Awaitable["Result | Pending"]]


A = TypeVar("A")


class Tool(ABC, Generic[A]):
    name: str
    description: str
    arguments: type[A]
    freeform: str | None = None
    is_concurrent = False  # Neighbouring calls to such tools run at the same time.

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    @abstractmethod
    async def start(self, arguments: A, call_id: str) -> Result | Pending:
        """Goes as far as it may without approval."""

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.arguments), self.freeform)

    def check(self, given: Json) -> A:
        """Raises pydantic's `ValidationError`."""
        arguments: A = checked(self.arguments, given)
        return arguments
