"""The model that was last picked, the keys that were typed into the picker, and the servers that have been used."""

import contextlib
import hashlib
from typing import Any

from tui_agent.base.errors import AgentError
from tui_agent.base.settings import Endpoint
from tui_agent.base.storage import load_state, save_state
from tui_agent.config.values import ENDPOINT, checked, text

STORED = ("model", "api", "context_window", "effort", "local", "name")  # Of an endpoint, beside its URL.
CHECKS = ENDPOINT | {"name": text}
MOST_SERVERS = 500


def remember(endpoint: Endpoint) -> None:
    choice = {"url": endpoint.url, "model": endpoint.model, "api": endpoint.api, "name": endpoint.name}
    save_state("model", {"local": endpoint.local} if endpoint.local else choice)


def last_choice() -> dict[str, Any]:
    return {name: value for name, value in load_state("model").items() if value}


def remember_key(endpoint: Endpoint) -> None:
    save_state("keys", load_state("keys") | {endpoint.origin: endpoint.key})


def key_for(endpoint: Endpoint) -> str:
    return str(load_state("keys").get(endpoint.origin, ""))


def choice_of(endpoint: Endpoint) -> dict[str, Any]:
    """For a session to store. The proof that the user chose that server, with that key, stays here."""
    if url := endpoint.url_without_secrets:
        _note_use({_digest(url, ""), _digest(url, endpoint.key)})
    if endpoint.local:
        _note_use({_digest("--local", endpoint.local)})
    choice = {"url": url} | {name: getattr(endpoint, name) for name in STORED}
    return {name: value for name, value in choice.items() if value}


def vouched_for(choice: dict[str, Any]) -> dict[str, Any]:
    """A session's file may come from anyone, so it can name only a server or a model that has been used here."""
    try:
        stored = checked({name: choice[name] for name in ("url", *STORED) if name in choice}, CHECKS, str)
    except AgentError:
        return {}
    if "local" in stored:
        is_known = was_used("--local", stored["local"])
        return {name: value for name, value in stored.items() if name != "url" and is_known}
    return stored if was_used(stored.get("url", ""), key="") else {}


def was_used(url: str, key: str) -> bool:
    return _digest(url, key) in load_state("servers-used").get("digests", [])


def note_machine(command: str) -> None:
    _note_use({_digest("--on", command)})


def knows_machine(command: str) -> bool:
    return was_used("--on", command)


def _note_use(digests: set[str]) -> None:
    if new := digests - set(used := load_state("servers-used").get("digests", [])):
        with contextlib.suppress(AgentError):
            save_state("servers-used", {"digests": [*used, *new][-MOST_SERVERS:]})


def _digest(url: str, key: str) -> str:
    return hashlib.sha256(f"{url} {key}".encode()).hexdigest()[:24]
