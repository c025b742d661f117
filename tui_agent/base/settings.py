"""The settings in force. `config` works them out."""

import re
from collections.abc import Callable
from dataclasses import field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tui_agent.base.data import data
from tui_agent.base.storage import FOLDERS

APIS = ("chat", "responses", "anthropic", "ollama")
DEFAULT_EFFORT = "default"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MODE_NOTES = {
    "ask": "every command and change asks, unless a rule allows it",
    "auto": "a sandbox confines them, and only what they need beyond it asks",
    "plan": "it looks freely, and can change nothing",
    "yolo": "nothing asks: for a container or a VM",
}
MODES = tuple(MODE_NOTES)
DEFAULT_TOOLS = ("bash", "read", "edit", "write", "job", "task", "remember")
DEFAULT_LOCAL_MODEL = "ggml-org/Qwen3.5-4B-GGUF"

ToolMaker = Callable[[Any], Any]  # Makes a tool, given its caller.


@data
class Endpoint:
    """Where a model is. What is left as None is found out from the server."""

    url: str = ""
    key: str = field(default="", repr=False)
    model: str | None = None
    api: str | None = None
    context_window: int | None = None
    effort: str | None = None
    guidance: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    local: str | None = None  # A GGUF file or repository to serve, in place of `url`.
    name: str = ""

    @property
    def host(self) -> str:
        """The host and port: all of the URL that is shown."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def origin(self) -> str:
        return f"{urlsplit(self.url).scheme}://{self.host}"

    @property
    def url_without_secrets(self) -> str:
        """Of its query, only Azure's version is known to be no secret."""
        version = re.search(r"[?&](api-version=[\w.-]+)", self.url)
        return self.url and self.origin + urlsplit(self.url).path + (f"?{version[1]}" if version else "")


# The hosted services that are offered when their variable holds a key.
HOSTED = {
    "OPENAI_API_KEY": Endpoint("https://api.openai.com/v1", api="responses", name="OpenAI"),
    "ANTHROPIC_API_KEY": Endpoint("https://api.anthropic.com/v1", api="anthropic", name="Anthropic"),
    "OPENROUTER_API_KEY": Endpoint("https://openrouter.ai/api/v1", api="chat", name="OpenRouter"),
    "GEMINI_API_KEY": Endpoint("https://generativelanguage.googleapis.com/v1beta/openai", api="chat", name="Gemini"),
}


@data
class Settings:
    project: Path = field(default_factory=Path.cwd)
    on: str = ""  # The command that leads to the project's machine.
    endpoint: Endpoint = field(default_factory=Endpoint)
    endpoints: tuple[Endpoint, ...] = ()
    mode: str = "ask"
    allow: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    add_dir: tuple[str, ...] = ()
    until: str = ""
    worktree: str | None = None  # Empty for a name that is made up.
    max_iter: int = 200
    system: str | None = None  # The text given with --system.
    tools: tuple[str, ...] = DEFAULT_TOOLS
    custom_tools: tuple[ToolMaker, ...] = ()
    download_vocabulary: bool = True
    bare: bool = False
    session: str | None = None
    continue_last: bool = False
    resume: bool = False
    is_one_shot: bool = False  # Run by a program, and not from the screen.
    options: dict[str, Any] = field(default_factory=dict, repr=False)  # As given. They beat what a session stores.
    sources: dict[str, str] = field(default_factory=dict)  # Where each setting that is not a default came from.
    sessions_dir: Path = field(default_factory=lambda: FOLDERS.user_data_path / "sessions")
