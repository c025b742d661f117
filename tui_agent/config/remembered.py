"""The model that was last picked, and the keys that were typed into the picker."""

from typing import Any

from tui_agent.base.settings import Endpoint
from tui_agent.base.storage import load_state, save_state


def remember(endpoint: Endpoint) -> None:
    choice = {"url": endpoint.url, "model": endpoint.model, "api": endpoint.api, "name": endpoint.name}
    save_state("model", {"local": endpoint.local} if endpoint.local else choice)


def last_choice() -> dict[str, Any]:
    return {name: value for name, value in load_state("model").items() if value}


def remember_key(endpoint: Endpoint) -> None:
    save_state("keys", load_state("keys") | {endpoint.origin: endpoint.key})


def key_for(endpoint: Endpoint) -> str:
    return str(load_state("keys").get(endpoint.origin, ""))
