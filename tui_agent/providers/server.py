"""What is known about the server and the model in use."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tui_agent.base.data import data
from tui_agent.base.settings import HOSTED, Endpoint
from tui_agent.providers.features import Feature, known_lacks

CLAUDE = re.compile(r"claude|anthropic|\b(opus|sonnet|haiku|fable)\b", re.IGNORECASE)
SMALL = 4_000_000_000  # Parameters.


@data
class Window:
    tokens: int = 32_768
    source: Literal["setting", "server", "table", "guess"] = "guess"


class Tariff(NamedTuple):
    """A model as the table of prices names it."""

    provider: str
    model: str


@dataclass
class Server:
    endpoint: Endpoint
    base: str  # The URL that a protocol's path is added to.
    first_api: str
    model: str
    window: Window = field(default_factory=Window)
    tariff: Tariff | None = None
    max_output: int | None = None
    thinks: bool = False  # It says so itself, so it is asked to show its thinking even with no effort set.
    is_claude: bool = False  # Claude caches a prompt only when asked to.
    is_llama_cpp: bool = False
    is_local: bool = False  # It is known to run the model itself, on this machine, and so to charge nothing.
    is_small: bool = False  # By its size, or by how it has behaved.
    build: str = ""  # Changes when the server is upgraded, or restarted with other weights or another window.
    may_cut_prompts: bool = field(init=False)
    lacks: set[Feature] = field(default_factory=set)  # From what it says of itself, and from what it refuses.
    largest_request: int = 0  # In bytes, of those that it has answered.

    def __post_init__(self) -> None:
        self.lacks |= known_lacks(self.endpoint.host)
        is_hosted = any(known.host == self.endpoint.host for known in HOSTED.values())
        self.may_cut_prompts = not is_hosted and self.first_api != "ollama"  # These refuse what is too long.
        self.is_claude |= bool(CLAUDE.search(self.model))

    @property
    def api(self) -> str:
        is_redirected = "tools_over_chat" in self.lacks and "responses" not in self.lacks
        return "responses" if is_redirected else self.first_api

    @property
    def is_guided(self) -> bool:
        """Whether the model gets the help that a small one needs."""
        return {"on": True, "off": False}.get(self.endpoint.guidance or "auto", self.is_small)

    @property
    def identity(self) -> str:
        """Opaque data goes back only to the identity that it came from."""
        return f"{self.api} {'local' if self.endpoint.local else self.endpoint.host} {self.model}"
