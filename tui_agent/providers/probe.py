"""Asks a server what it is: its protocol, its models, and the context window that it really serves."""

import asyncio
import contextlib
import re
from typing import Any
from urllib.parse import quote, urlsplit

from tui_agent.base.errors import ModelNeeded
from tui_agent.base.messages import Json
from tui_agent.base.settings import EFFORTS, HOSTED, Endpoint
from tui_agent.base.text import one_line
from tui_agent.providers import address, ollama_probe
from tui_agent.providers.failures import BadKey, ServerError
from tui_agent.providers.features import Feature, effort_level
from tui_agent.providers.inquiry import Inquiry, at, size_at
from tui_agent.providers.model import WIRES
from tui_agent.providers.server import CLAUDE, SMALL, Server, Window
from tui_agent.providers.transport import Transport, Unreachable

WINDOW_FIELDS = (
    "meta.n_ctx",
    "max_model_len",
    "context_length",
    "context_window",
    "max_input_tokens",
    "max_context_length",
)
# Where a server says False of a feature that it lacks.
LLAMA_CPP_FLAGS: dict[str, Feature] = {
    "chat_template_caps.supports_tools": "tools",
    "chat_template_caps.supports_tool_calls": "tool_parser",
    "modalities.vision": "images",
}
ANTHROPIC_FLAGS: dict[str, Feature] = {
    "capabilities.thinking.types.adaptive.supported": "thinking_adaptive",
    "capabilities.thinking.types.enabled.supported": "thinking_enabled",
    "capabilities.thinking.types.disabled.supported": "thinking_disabled",
    "capabilities.thinking.types.between_tools.supported": "thinking_between_tools",
    "capabilities.effort.supported": "effort",
    **{f"capabilities.effort.{level}.supported": effort_level(level) for level in EFFORTS},
}


class Probe:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint = endpoint
        self._transport = transport
        self._hosted = next((known for known in HOSTED.values() if known.host == endpoint.host), None)
        named_api = endpoint.api or (self._hosted.api if self._hosted else None)
        self._base, api = address.split(endpoint.url, named_api)
        self._api = api or "chat"
        self._root = self._base.removesuffix("/v1")
        self._is_lm_studio = False
        credentials = WIRES[self._api].credentials(endpoint.key)
        self._at_base = Inquiry(transport, self._base, credentials)
        self._at_root = Inquiry(transport, self._root, credentials)

    async def models(self) -> list[str]:
        """The names of the models that can chat."""
        if deployment := address.deployment(self._base):
            return [deployment]
        names = await ollama_probe.models(self._at_root) if self._api == "ollama" else await self._listing()
        return [name for name in names if not re.search("embed|whisper|tts|dall-e|moderation", name)]

    async def describe(self) -> Server:
        if version := await self._ollama_version():
            self._api = "ollama"
        model = self._endpoint.model or await self._only_model()
        if self._api == "ollama":
            server = Server(self._endpoint, self._root, self._api, model, build=str(version))
            await ollama_probe.describe(self._at_root, server)
        else:
            server = Server(self._endpoint, self._base, self._api, model)
            await self._describe_other(server)
        return server

    async def _ollama_version(self) -> Any:
        """None for another server, and where the user has chosen another protocol."""
        if self._hosted or address.is_azure(self._base) or self._endpoint.api not in (None, "ollama"):
            return None
        if not (version := at(await self._at_root.ask("/api/version"), "version")):
            return None
        # Other programs have a page of that name too, and KoboldCpp imitates only a part of Ollama.
        tags = await self._at_root.ask("/api/tags")
        return version if at(tags, "models") is not None and "koboldcpp" not in str(tags) else None

    async def _only_model(self) -> str:
        try:
            names = await self.models()
        except (Unreachable, BadKey):
            raise
        except ServerError:
            names = []
        if len(names) == 1:
            return names[0]
        choice = f"has {len(names)} models ({one_line(', '.join(names), 300)})" if names else "lists no models"
        raise ModelNeeded(
            f"{self._endpoint.host} {choice}. {'Name' if names else 'Check --url, or name'} one with --model."
        )

    async def _describe_other(self, server: Server) -> None:
        entry = await self._entry(server.model)
        server.max_output = size_at(entry, "max_tokens")
        server.is_small = 0 < (size_at(entry, "meta.n_params") or 0) < SMALL
        server.thinks = bool(at(entry, "capabilities.thinking.types.adaptive.supported"))
        server.is_claude |= bool(CLAUDE.search(str(at(entry, "owned_by"))))
        server.lacks |= _flagged(entry, ANTHROPIC_FLAGS)

        served = size_at(entry, *WINDOW_FIELDS)
        if self._base.endswith("/v1beta/openai"):
            served = served or await self._ask_gemini(server.model)
        elif not self._hosted and (at(entry, "owned_by") == "llamacpp" or not served):
            served = await self._ask_llama_cpp(server) or served
            if not served and not self._endpoint.context_window:
                served = await self._ask_lm_studio(server.model)
        server.is_local |= address.is_loopback(self._base) and (self._is_lm_studio or at(entry, "owned_by") == "vllm")
        server.build += f" {at(entry, 'root')} {served}"

        listed = None
        # The table knows hosted models. It has neither the size nor the price of one that LM Studio is yet to load.
        if self._base.startswith("https:") or not (served or self._endpoint.context_window or self._is_lm_studio):
            listed = await asyncio.to_thread(_look_up_in_table, server)
        if self._endpoint.context_window:
            server.window = Window(self._endpoint.context_window, "setting")
        elif served:
            server.window = Window(served, "server")
        elif listed:
            server.window = Window(listed, "table")

    async def _entry(self, model: str) -> Any:
        """What the server lists for this model."""
        with contextlib.suppress(ServerError):
            if self._api == "anthropic" and self._hosted:
                return await self._at_base.fetch(f"/models/{quote(model)}")
            listing = await self._listing()
            return listing.get(model) or (next(iter(listing.values())) if len(listing) == 1 else None)
        return None

    async def _ask_gemini(self, model: str) -> int | None:
        """Only its own API gives the window, and that takes the key in a header of its own."""
        key = {"x-goog-api-key": self._endpoint.key} if self._endpoint.key else {}
        native = Inquiry(self._transport, self._base.removesuffix("/openai"), key)
        return size_at(await native.ask(f"/models/{quote(model.removeprefix('models/'))}"), "inputTokenLimit")

    async def _ask_llama_cpp(self, server: Server) -> int | None:
        facts = await self._at_root.ask(f"/props?model={quote(server.model)}") or await self._at_root.ask("/props")
        if window := size_at(facts, "default_generation_settings.n_ctx"):
            server.is_llama_cpp, server.is_local = True, address.is_loopback(self._base)
            server.lacks |= {"freeform_tools", *_flagged(facts, LLAMA_CPP_FLAGS)}
            server.build = f"{at(facts, 'build_info')} {at(facts, 'model_path')}"
        return window

    async def _ask_lm_studio(self, model: str) -> int | None:
        for entry in at(await self._at_root.ask("/api/v1/models"), "models") or []:
            self._is_lm_studio = True
            for instance in at(entry, "loaded_instances") or []:
                if model in (at(entry, "key"), at(instance, "id")):
                    return size_at(instance, "config.context_length")
        older = at(await self._at_root.ask("/api/v0/models"), "data") or []
        return next((size_at(entry, "loaded_context_length") for entry in older if at(entry, "id") == model), None)

    async def _listing(self) -> dict[str, Json]:
        page = "?limit=1000" if self._api == "anthropic" and self._hosted else ""
        entries = at(await self._at_base.fetch(f"/models{page}"), "data")
        return {str(entry["id"]): entry for entry in entries or [] if at(entry, "id")}


def _flagged(facts: Any, flags: dict[str, Feature]) -> set[Feature]:
    return {feature for path, feature in flags.items() if at(facts, path) is False}


def _look_up_in_table(server: Server) -> int | None:
    """Sets the tariff, and returns the window."""
    from tui_agent.providers.prices import look_up

    server.tariff, window = look_up(server.endpoint.origin + urlsplit(server.base).path, server.model)
    return window
