"""Asks a server what it is: its protocol, its models, and the context window that it really serves."""

import asyncio
import contextlib
import re
from typing import Any
from urllib.parse import quote, urlsplit

from tui_agent.base.errors import UsageError
from tui_agent.base.messages import Json
from tui_agent.base.settings import HOSTED, Endpoint
from tui_agent.base.text import one_line
from tui_agent.providers.failures import BadKey, ServerError
from tui_agent.providers.model import LOADING_PATIENCE, WIRES
from tui_agent.providers.server import Feature, Server, Window
from tui_agent.providers.transport import Transport, Unreachable

OLLAMA_WINDOW = 32_768  # Room for real work, at a memory cost that a 16 GB laptop can bear.
WINDOW_FIELDS = (
    "meta.n_ctx",
    "max_model_len",
    "context_length",
    "context_window",
    "max_input_tokens",
    "max_context_length",
)


class ModelNeeded(UsageError):
    """The server has several models, and none was named."""


class Probe:
    def __init__(self, endpoint: Endpoint, transport: Transport) -> None:
        self._endpoint = endpoint
        self._transport = transport
        self._hosted = next((known for known in HOSTED.values() if known.host == endpoint.host), None)
        self._base, api_in_url = _split(endpoint.url)
        self._is_lm_studio = False
        self._root = self._base.removesuffix("/v1")
        self._api = api_in_url or endpoint.api or (self._hosted and self._hosted.api) or "chat"

    async def models(self) -> list[str]:
        """The names of the models that can chat."""
        return [name for name in await self._listing() if not re.search("embed|whisper|tts|dall-e|moderation", name)]

    async def describe(self) -> Server:
        is_ollama = self._api == "ollama" or (not self._hosted and _at(await self._ask("/api/version"), "version"))
        endpoint = self._endpoint
        if is_ollama:
            self._api, self._base = "ollama", self._root
        server = Server(endpoint, self._base, self._api, endpoint.model or await self._only_model())
        if is_ollama:
            await self._describe_ollama(server)
        else:
            await self._describe_other(server)
        return server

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

    async def _describe_ollama(self, server: Server) -> None:
        try:
            facts = await self._fetch(f"{self._root}/api/show", {"model": server.model})
        except ServerError as error:
            if error.status != 404:
                raise
            names = one_line(", ".join(await self.models()), 300) or "none"
            raise ServerError(
                f"Ollama has no model {server.model} (it has: {names}). Run `ollama pull {server.model}`, "
                "or name another with --model."
            ) from None
        if capabilities := _at(facts, "capabilities"):
            features: dict[str, Feature] = {"tools": "tools", "vision": "images"}
            server.lacks |= {feature for name, feature in features.items() if name not in capabilities}
            server.thinking = "enabled" if "thinking" in capabilities else None
        info = _at(facts, "model_info") or {}
        trained = next((size for name, size in info.items() if name.endswith(".context_length")), None)
        own = re.search(r"^num_ctx +(\d+)", _at(facts, "parameters") or "", re.MULTILINE)
        running = _at(await self._ask("/api/ps"), "models") or []
        loaded = [
            m.get("context_length") or 0 for m in running if m["name"] in (server.model, f"{server.model}:latest")
        ]
        wanted = self._endpoint.context_window or (int(own[1]) if own else max([OLLAMA_WINDOW, *loaded]))
        server.window = Window(min(wanted, trained or wanted), "server")

    async def _describe_other(self, server: Server) -> None:
        entry: Json = {}
        with contextlib.suppress(ServerError):
            if self._api == "anthropic" and self._hosted:
                entry = await self._fetch(f"{self._base}/models/{quote(server.model)}")
            else:
                listing = await self._listing()
                entry = listing.get(server.model) or (next(iter(listing.values())) if len(listing) == 1 else {})
        served = next(filter(None, (_at(entry, field) for field in WINDOW_FIELDS)), None)
        server.max_output = _at(entry, "max_tokens")
        for kind in ("enabled", "adaptive"):
            if _at(entry, f"capabilities.thinking.types.{kind}.supported"):
                server.thinking = kind

        if not self._hosted and (_at(entry, "owned_by") == "llamacpp" or not served):
            served = await self._ask_llama_cpp(server) or served
            if not served and not self._endpoint.context_window:
                served = await self._ask_lm_studio(server.model)
        is_told = isinstance(served, int) and served > 0
        listed = None
        is_remote = self._endpoint.url.startswith("https:")
        # The table knows hosted models. It has neither the size nor the price of one that LM Studio is yet to load.
        if is_remote or not (is_told or self._endpoint.context_window or self._is_lm_studio):
            listed = await asyncio.to_thread(_window_in_table, server.model)
        server.is_priced = bool(listed or is_remote)
        if self._endpoint.context_window:
            server.window = Window(self._endpoint.context_window, "setting")
        elif is_told and served:
            server.window = Window(served, "server")
        elif listed:
            server.window = Window(listed, "table")

    async def _ask_llama_cpp(self, server: Server) -> Any:
        facts = await self._ask(f"/props?model={quote(server.model)}") or await self._ask("/props")
        if window := _at(facts, "default_generation_settings.n_ctx"):
            server.lacks.add("freeform_tools")
            features: dict[str, Feature] = {"chat_template_caps.supports_tools": "tools", "modalities.vision": "images"}
            server.lacks |= {feature for path, feature in features.items() if _at(facts, path) is False}
        return window

    async def _ask_lm_studio(self, model: str) -> Any:
        for entry in _at(await self._ask("/api/v1/models"), "models") or []:
            self._is_lm_studio = True
            for instance in _at(entry, "loaded_instances") or []:
                if model in (_at(entry, "key"), _at(instance, "id")):
                    return _at(instance, "config.context_length")
        older = _at(await self._ask("/api/v0/models"), "data") or []
        return next((_at(entry, "loaded_context_length") for entry in older if _at(entry, "id") == model), None)

    async def _listing(self) -> dict[str, Json]:
        if self._api == "ollama":
            entries, key = _at(await self._fetch(f"{self._root}/api/tags"), "models"), "name"
        else:
            page = "?limit=1000" if self._api == "anthropic" and self._hosted else ""
            entries, key = _at(await self._fetch(f"{self._base}/models{page}"), "data"), "id"
        return {str(entry[key]): entry for entry in entries or [] if _at(entry, key)}

    async def _ask(self, path: str) -> Any:
        """Something that only some servers answer."""
        try:
            return await self._fetch(self._root + path)
        except Unreachable:
            raise
        except ServerError:
            return None

    async def _fetch(self, url: str, body: Json | None = None) -> Any:
        headers = WIRES[self._api].credentials(self._endpoint.key)
        for _ in range(LOADING_PATIENCE * 4):
            try:
                return await self._transport.fetch(url, headers, body)
            except ServerError as error:
                if not error.is_loading:
                    raise
            await asyncio.sleep(0.25)
        raise ServerError(f"{self._endpoint.host} is still loading its model. Try again when it is done.")


def _split(url: str) -> tuple[str, str | None]:
    """The base of a URL, and the protocol if the URL is a whole endpoint."""
    parts = urlsplit(url)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    for api, wire in WIRES.items():
        if path.endswith(wire.path):
            return origin + path.removesuffix(wire.path), api
    return origin + (path or "/v1"), None


def _at(value: Any, path: str) -> Any:
    """A nested field of an answer that may have any shape."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _window_in_table(model: str) -> int | None:
    from tui_agent.providers.prices import listed_window

    return listed_window(model)
