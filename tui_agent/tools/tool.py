"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from tui_agent.events import Approval
from tui_agent.messages import Json, Result, ToolSpec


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

    @abstractmethod
    def prepare(self, arguments: A) -> Action:
        """Works out what the call would do, and changes nothing."""

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, _lean(self.arguments.model_json_schema()), self.freeform)


def _lean(schema: Json) -> Json:
    """Drops what costs tokens and tells the model nothing."""
    kinds = [kind for kind in schema.get("anyOf", []) if kind != {"type": "null"}]
    if len(kinds) == 1:
        schema = kinds[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    noise = ("title", "default", "additionalProperties", "minLength", "minimum", "exclusiveMinimum")
    lean = {key: value for key, value in schema.items() if key not in noise}
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    return lean
