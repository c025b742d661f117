"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from tui_agent.events import Approval, Emit
from tui_agent.messages import Json, Result, ToolSpec
from tui_agent.workspace.checkpoints.tracker import Tracker
from tui_agent.workspace.commands.shell import Shell
from tui_agent.workspace.permissions.access import Access

NO_NUL = r"^[^\x00]+$"
PathText = Annotated[str, Field(pattern=NO_NUL)]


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


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class ToolError(Exception):
    """A call cannot be carried out. The text tells the model how to fix it."""


@dataclass(frozen=True)
class Action:
    """A call that has been checked and is ready to run."""

    run: Callable[[], Awaitable[Result]]
    approval: Approval | None = None


A = TypeVar("A", bound=BaseModel)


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
        return ToolSpec(self.name, self.description, _lean(self.arguments.model_json_schema()), self.freeform)


def _lean(schema: Json) -> Json:
    """Drops what costs tokens and tells the model nothing."""
    kinds = [kind for kind in schema.get("anyOf", []) if kind != {"type": "null"}]
    if len(kinds) == 1:
        schema = kinds[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    noise = ("title", "default", "additionalProperties", "minLength", "minimum", "exclusiveMinimum", "exclusiveMaximum")
    lean = {key: value for key, value in schema.items() if key not in noise and (key, value) != ("pattern", NO_NUL)}
    if isinstance(lean.get("items"), dict):
        lean["items"] = _lean(lean["items"])
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    return lean
