"""Merges options, variables, config.toml and the remembered model into one `Settings`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tui_agent.base.errors import UsageError, reason
from tui_agent.base.files import entry_named, read_text
from tui_agent.base.settings import HOSTED, MODES, Endpoint, Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import did_you_mean
from tui_agent.config import remembered
from tui_agent.config.values import ENDPOINT, GENERAL, ONLY_OPTIONS, checked

VARIABLES = {
    "url": "AGENT_API_URL",
    "key": "AGENT_API_KEY",
    "model": "AGENT_MODEL",
    "max_iter": "AGENT_MAX_ITER",
    "download_vocabulary": "AGENT_DOWNLOAD_VOCABULARY",
}
CHECKS = ENDPOINT | GENERAL
UNCHECKED = (
    "project",
    "worktree",
    "system",
    "bare",
    "custom_tools",
    "session",
    "continue_last",
    "resume",
    "is_one_shot",
)
Values = dict[str, Any]


def load_settings(**options: Any) -> Settings:
    """`options` are named as on the command line. Those that are None count as not given."""
    given = {name: value for name, value in options.items() if value is not None}
    unchecked = {name: given.pop(name) for name in UNCHECKED if name in given}
    try:
        folder = Path(unchecked.get("project", "."))
        unchecked["project"] = folder if "on" in given else folder.resolve(strict=True)
    except OSError as error:
        raise UsageError(f"Cannot open the project folder: {reason(error)}. Start in a folder that exists.") from None
    given = checked(given, CHECKS | ONLY_OPTIONS, lambda name: f"--{name.replace('_', '-')}")
    variables, (file, named) = _read_variables(), _read_config()

    general = {name: value for name, value in (file | variables | given).items() if name in GENERAL | ONLY_OPTIONS}
    general.pop("endpoint", None)
    general |= {name: file.get(name, ()) + given.get(name, ()) for name in ("allow", "hide", "add_dir")}
    if sessions := os.getenv("AGENT_SESSIONS_DIR"):
        general["sessions_dir"] = Path(sessions).expanduser().absolute()
    endpoint = _choose_endpoint(given, variables, file, named)
    endpoints = tuple(_endpoint(values | {"name": name}) for name, values in named.items())
    layers = {
        "the last model picked": remembered.last_choice(),
        "config.toml": file,
        "a variable": variables,
        "an option": given,
    }
    sources = {name: source for source, layer in layers.items() for name in layer | _expanded(layer, named)}
    return Settings(endpoint=endpoint, endpoints=endpoints, sources=sources, options=given, **general, **unchecked)


def as_left(settings: Settings, mode: str, choice: Values) -> Settings:
    """With the mode and the model that a session was left in. Options and variables still win."""
    if mode in MODES and mode != "yolo" and "mode" not in settings.options:
        settings = replace(settings, mode=mode)
    variables, (file, named) = _read_variables(), _read_config()
    stronger = variables | _expanded(settings.options, named)
    stored, usual = remembered.vouched_for(choice), settings.endpoint
    if not stored:
        return settings
    if _server(stored) == (usual.local or usual.origin):
        kept: Values = {
            name: stored.get(name) for name in ("model", "api", "context_window", "effort") if name not in stronger
        }
        is_same_model = stronger.get("model") in (None, stored.get("model"))
        return replace(settings, endpoint=replace(usual, **kept)) if is_same_model else settings
    if _names_a_server(stronger) or ("model" in stronger and _names_a_server(_expanded(file, named))):
        return settings
    entry = named.get(stored.get("name", ""), {})
    own = {name: value for name, value in stronger.items() if name in ENDPOINT and name not in ("key", "key_env")}
    keys = (_with_key_read(layer).get("key", "") for layer in (stronger, file))
    key = next(({"key": key} for key in keys if key and remembered.was_used(stored.get("url", ""), key)), {})
    return replace(
        settings, endpoint=_endpoint((entry if _server(entry) == _server(stored) else {}) | stored | own | key)
    )


def options_that_beat_variables(endpoint: Endpoint) -> list[str]:
    """For resuming a session that has moved on from the model that the variables name."""
    variables, options = _read_variables(), []
    if "url" in variables and _server(variables) != (endpoint.local or endpoint.origin):
        options += ["--local", endpoint.local] if endpoint.local else ["--url", endpoint.url_without_secrets]
    return options + (
        ["--model", endpoint.model]
        if endpoint.model and variables.get("model", endpoint.model) != endpoint.model
        else []
    )


def with_known_key(endpoint: Endpoint) -> Endpoint:
    """Fills in the key that belongs to this host, if there is one."""
    if endpoint.key or not endpoint.url:
        return endpoint
    variable = next((name for name, service in HOSTED.items() if service.origin == endpoint.origin), "")
    key = _with_key_read({"key_env": variable}).get("key")
    return replace(endpoint, key=key or remembered.key_for(endpoint))


def _read_variables() -> Values:
    exported = {name: value for name, variable in VARIABLES.items() if (value := os.getenv(variable, "").strip())}
    return checked(exported, CHECKS, VARIABLES.__getitem__)


def _read_config() -> tuple[Values, dict[str, Values]]:
    folder = FOLDERS.user_config_path
    if not (path := entry_named(folder, "config.toml") or folder / "config.toml").exists():
        return {}, {}
    import tomllib

    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    tables = values.pop(next((name for name in values if name.lower() == "endpoints"), "endpoints"), {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise UsageError(f"In {path}, write each endpoint as a table: [endpoints.NAME].")
    named = {}
    for name, table in tables.items():
        named[name] = checked(table, ENDPOINT, f"In {path}, [endpoints.{name}] ".__add__)
        if not _names_a_server(named[name]):
            raise UsageError(f"In {path}, [endpoints.{name}] needs a url.")
    return checked(values, CHECKS, f"In {path}, ".__add__), named


def _choose_endpoint(given: Values, variables: Values, file: Values, named: dict[str, Values]) -> Endpoint:
    """The strongest layer that names a server picks it. What is written beside another server stays with that one."""
    layers = [_expanded(layer, named) for layer in (given, variables, file)]
    if not any(map(_names_a_server, layers)):
        layers = [{name: value for name, value in layer.items() if name not in ("key", "key_env")} for layer in layers]
        layers.append(_last_picked(named, next((layer["model"] for layer in layers if "model" in layer), None)))
    server = _server(next(filter(_names_a_server, layers), {}))
    merged: Values = {}
    for layer in reversed(layers):
        if not _names_a_server(layer) or _server(layer) == server:
            merged |= _with_key_read(layer)
    if "model" in variables and "model" not in layers[0]:  # AGENT_MODEL does not depend on AGENT_API_URL.
        merged["model"] = variables["model"]
    if "local" in merged:
        merged = {name: merged[name] for name in ("local", "context_window", "effort", "guidance") if name in merged}
    return _endpoint(merged)


def _last_picked(named: dict[str, Values], model: str | None) -> Values:
    """Not for another model, or a prompt meant for a local one could go to a hosted service."""
    last = remembered.last_choice()
    if model not in (None, last.get("model")):
        return {}
    entry = named.get(last.get("name", ""), {})  # It may have been moved to another server since.
    return last | entry | {name: last[name] for name in last.keys() & {"model"}}


def _expanded(layer: Values, named: dict[str, Values]) -> Values:
    own = {name: value for name, value in layer.items() if name in ENDPOINT}
    if (name := layer.get("endpoint")) is None:
        return own
    if name not in named:
        raise UsageError(f"config.toml has no [endpoints.{name}]. {did_you_mean(name, named)}")
    if _names_a_server(own):
        raise UsageError(f"The endpoint {name} already names a server. Give either it or a url, not both.")
    return named[name] | own | {"name": name}


def _names_a_server(values: Mapping[str, Any]) -> bool:
    return "url" in values or "local" in values


def _server(values: Mapping[str, Any]) -> str:
    return str(values.get("local") or Endpoint(values.get("url", "")).origin)


def _with_key_read(values: Values) -> Values:
    rest = {name: value for name, value in values.items() if name != "key_env"}
    if key := os.getenv(variable := values.get("key_env", ""), "").strip():
        rest |= checked({"key": key}, ENDPOINT, lambda _: str(variable))
    return rest


def _endpoint(values: Values) -> Endpoint:
    return with_known_key(Endpoint(**_with_key_read(values)))
