"""Keeps what a server's refusals have taught, so that the next run need not be refused.

A lesson costs only one request to learn again. So it is dropped at any doubt, and a failure to keep it is no error.
"""

import contextlib
import hashlib
import time
from collections.abc import Iterable

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Json
from tui_agent.base.storage import load_state, save_state
from tui_agent.providers.features import LACKS, Feature
from tui_agent.providers.server import Server

STATE = "servers"
LIFETIME = 24 * 60 * 60  # Seconds. A hosted service does not say when it is upgraded.


def recall(server: Server) -> None:
    if entry := _current().get(_key(server)):
        server.lacks |= {feature for feature in LACKS if feature in entry["lacks"]}
        server.max_output = entry["max_output"] or server.max_output


def keep(server: Server, lacks: Iterable[Feature], max_output: int | None) -> None:
    entries = _current()
    entry = entries.setdefault(_key(server), {"learned_at": int(time.time()), "lacks": [], "max_output": None})
    entry["lacks"] = [feature for feature in LACKS if feature in lacks or feature in entry["lacks"]]
    entry["max_output"] = max_output or entry["max_output"]
    _save(entries)


def forget(server: Server) -> None:
    entries = _current()
    if entries.pop(_key(server), None):
        _save(entries)


def _key(server: Server) -> str:
    """A digest, because a URL can hold a secret."""
    facts = server.base, server.first_api, server.endpoint.api, server.model, server.build
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _current() -> dict[str, Json]:
    try:
        return {key: entry for key, entry in load_state(STATE).items() if _is_current(entry)}
    except AgentError:
        return {}


def _is_current(entry: object) -> bool:
    match entry:
        case {"learned_at": int(learned_at), "lacks": list(), "max_output": int() | None}:
            return time.time() - LIFETIME < learned_at <= time.time()
    return False


def _save(entries: dict[str, Json]) -> None:
    with contextlib.suppress(AgentError):
        save_state(STATE, entries)
