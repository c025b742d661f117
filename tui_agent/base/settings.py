"""The settings in force. `config` works them out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tui_agent.base.storage import FOLDERS

APIS = ("chat", "responses", "anthropic", "ollama")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MODES = ("ask", "auto", "yolo")
DEFAULT_TOOLS = ("bash", "read", "edit", "write", "task", "remember")
DEFAULT_LOCAL_MODEL = "ggml-org/Qwen3.5-4B-GGUF"

ToolMaker = Callable[[Any], Any]  # Makes a tool, given the place where it works.


@dataclass(frozen=True)
class Endpoint:
    """Where a model is. What is left as None is found out from the server."""

    url: str = ""
    key: str = field(default="", repr=False)
    model: str | None = None
    api: str | None = None
    context_window: int | None = None
    effort: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    local: str | None = None  # A GGUF file or repository to serve, in place of `url`.
    name: str = ""

    @property
    def host(self) -> str:
        """The host and port: all of the URL that is safe to show or store."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def origin(self) -> str:
        return f"{urlsplit(self.url).scheme}://{self.host}"


# The hosted services that are offered when their variable holds a key.
HOSTED = {
    "OPENAI_API_KEY": Endpoint("https://api.openai.com/v1", api="responses", name="OpenAI"),
    "ANTHROPIC_API_KEY": Endpoint("https://api.anthropic.com/v1", api="anthropic", name="Anthropic"),
    "OPENROUTER_API_KEY": Endpoint("https://openrouter.ai/api/v1", api="chat", name="OpenRouter"),
    "GEMINI_API_KEY": Endpoint("https://generativelanguage.googleapis.com/v1beta/openai", api="chat", name="Gemini"),
}


@dataclass(frozen=True)
class Settings:
    project: Path = field(default_factory=Path.cwd)
    endpoint: Endpoint = field(default_factory=Endpoint)
    endpoints: tuple[Endpoint, ...] = ()
    mode: str = "ask"
    allow: tuple[str, ...] = ()
    max_iter: int = 50
    system: str | None = None  # The text given with --system.
    tools: tuple[str, ...] = DEFAULT_TOOLS
    custom_tools: tuple[ToolMaker, ...] = ()
    download_vocabulary: bool = True
    bare: bool = False
    session: str | None = None
    continue_last: bool = False
    resume: bool = False
    sources: dict[str, str] = field(default_factory=dict)  # Where each setting that is not a default came from.
    sessions_dir: Path = field(default_factory=lambda: FOLDERS.user_data_path / "sessions")
