"""Asks Ollama about a model, and chooses the window to ask it for."""

import os
import re
from typing import Any

from tui_agent.base.text import one_line
from tui_agent.providers import address
from tui_agent.providers.failures import LOADING_PATIENCE, ServerError
from tui_agent.providers.features import Feature
from tui_agent.providers.inquiry import Inquiry, at, size_at
from tui_agent.providers.protocols.ollama import LOADING_OPTIONS
from tui_agent.providers.server import SMALL, Server, Window

CRAMPED_DEFAULT = 4_096  # What Ollama serves on a small machine when nobody has set a size.
ROOMY_WINDOW = 32_768  # Room for real work, at a memory cost that a 16 GB laptop can bear.
CAPABILITIES: dict[str, Feature] = {"tools": "tools", "vision": "images"}


async def models(ollama: Inquiry) -> list[str]:
    return [str(entry["name"]) for entry in at(await ollama.fetch("/api/tags"), "models") or [] if at(entry, "name")]


async def describe(ollama: Inquiry, server: Server) -> None:
    facts = await _facts(ollama, server.model)
    if capabilities := at(facts, "capabilities"):
        server.lacks |= {feature for name, feature in CAPABILITIES.items() if name not in capabilities}
        server.thinks = "thinking" in capabilities
    info = at(facts, "model_info") or {}
    server.is_small = isinstance(size := info.get("general.parameter_count"), int) and size < SMALL
    trained = next((size for name, size in info.items() if name.endswith(".context_length")), None)
    server.is_local = address.is_loopback(server.endpoint.url) and not _is_in_the_cloud(server, facts)
    if wanted := server.endpoint.context_window:
        server.window = Window(min(wanted, trained or wanted), "server")
    elif _is_in_the_cloud(server, facts):  # It serves the whole window, whatever is asked for.
        server.window = Window(trained, "server") if trained else Window()
    else:
        wanted = _configured_window(server, facts) or await _served_window(ollama, server.model, trained)
        server.window = Window(min(wanted, trained or wanted), "server")


async def _facts(ollama: Inquiry, model: str) -> Any:
    try:
        return await ollama.fetch("/api/show", {"model": model})
    except ServerError as error:
        if error.status != 404:
            raise
        names = one_line(", ".join(await models(ollama)), 300) or "none"
        raise ServerError(
            f"Ollama has no model {model} (it has: {names}). Run `ollama pull {model}`, or name another with --model."
        ) from None


def _is_in_the_cloud(server: Server, facts: Any) -> bool:
    is_named_so = re.search(r":(.*-)?cloud$", server.model)
    return bool(is_named_so or at(facts, "remote_host") or server.endpoint.host == "ollama.com")


def _configured_window(server: Server, facts: Any) -> int | None:
    if in_modelfile := re.search(r"^num_ctx +(\d+)", at(facts, "parameters") or "", re.MULTILINE):
        return int(in_modelfile[1])
    exported = os.getenv("OLLAMA_CONTEXT_LENGTH", "").strip()
    return int(exported) if exported.isdecimal() and address.is_loopback(server.endpoint.url) else None


async def _served_window(ollama: Inquiry, model: str, trained: int | None) -> int:
    """Ollama shows the size that it is set to only by loading a model with it."""
    loaded = await _loaded_window(ollama, model)
    if loaded < min(ROOMY_WINDOW, trained or ROOMY_WINDOW):
        await ollama.ask("/api/generate", {"model": model, "stream": False, **LOADING_OPTIONS}, LOADING_PATIENCE)
        loaded = await _loaded_window(ollama, model)
    return loaded if loaded > CRAMPED_DEFAULT else ROOMY_WINDOW


async def _loaded_window(ollama: Inquiry, model: str) -> int:
    running = at(await ollama.ask("/api/ps"), "models") or []
    own = (entry for entry in running if at(entry, "name") in (model, f"{model}:latest"))
    return size_at(next(own, None), "context_length") or 0
