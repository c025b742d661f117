"""What is known about the server and the model in use."""

from dataclasses import dataclass, field
from typing import Literal

from tui_agent.base.settings import Endpoint

Feature = Literal["tools", "freeform_tools", "images", "stream_options", "old_thinking", "replies_without_reasoning"]


@dataclass(frozen=True)
class Window:
    tokens: int = 32_768
    source: Literal["setting", "server", "table", "guess"] = "guess"


@dataclass
class Server:
    endpoint: Endpoint
    base: str  # The URL that a protocol's path is added to.
    api: str
    model: str
    window: Window = field(default_factory=Window)
    is_priced: bool = False
    max_output: int | None = None
    thinking: Literal["adaptive", "enabled"] | None = None
    lacks: set[Feature] = field(default_factory=set)  # From what it says of itself, and from what it refuses.

    @property
    def identity(self) -> str:
        """Opaque data goes back only to the identity that it came from."""
        return f"{self.api} {'local' if self.endpoint.local else self.endpoint.host} {self.model}"
