"""Walks the user from nothing to an endpoint with a model."""

from dataclasses import replace
from typing import Any

from textual.app import App

from tui_agent.agent import models
from tui_agent.base.errors import AgentError, ModelNeeded
from tui_agent.base.events import Notice, Progress
from tui_agent.base.settings import DEFAULT_LOCAL_MODEL, Endpoint, Settings
from tui_agent.ui.dialogs.picker import Item, Picker, Question
from tui_agent.ui.slash.stage import Stage

BY_URL = Endpoint(name="by URL")


async def connect_or_choose(stage: Stage) -> None:
    """Connects as the settings say, and asks only for what they leave open."""
    stage.emit(Progress("Connecting"))
    try:
        await stage.agent.connect()
    except ModelNeeded:
        stage.emit(Progress("Choosing a model"))
        app, wanted = stage.app, stage.agent.endpoint
        choice = await (choose_among(app, wanted) if wanted.url else choose_model(app, stage.agent.settings, wanted))
        if not choice:
            raise AgentError("No model is chosen.", "choose_model") from None
        window, effort = wanted.context_window or choice.context_window, wanted.effort or choice.effort
        await switch_to(stage, replace(choice, context_window=window, effort=effort))


async def switch_to(stage: Stage, endpoint: Endpoint) -> None:
    stage.emit(Progress("Connecting"))
    model = await stage.agent.connect(endpoint)
    models.remember(endpoint)
    stage.emit(Notice(f"Using {model} on {'this machine' if endpoint.local else endpoint.host}."))


async def choose_model(app: App[Any], settings: Settings, current: Endpoint) -> Endpoint | None:
    found = await models.local_models()
    servers = [*settings.endpoints, *models.services_with_keys()]
    if current.local:
        servers.insert(0, replace(current, name="Start again on this machine"))
    elif current.url and current.origin not in {other.origin for other in (*found, *servers)}:
        servers.insert(0, replace(current, model=None))
    items = [Item(model, str(model.model), f"{model.name} on {model.host}") for model in found]
    items += [
        Item(server, server.name or server.host, server.model or server.local or "list its models")
        for server in servers
    ]
    items += [
        Item(
            Endpoint(local=DEFAULT_LOCAL_MODEL), "Run a model on this machine", f"{DEFAULT_LOCAL_MODEL}, one download"
        ),
        Item(BY_URL, "Another server", "give its URL and key"),
    ]
    while choice := await Picker("Choose a model", items).show(app):
        endpoint = await _ask_for_server(app) if choice is BY_URL else choice
        if endpoint and (endpoint.model or endpoint.local or (endpoint := await choose_among(app, endpoint))):
            return endpoint
    return None


async def choose_among(app: App[Any], server: Endpoint) -> Endpoint | None:
    found = await models.models_at(server)
    if len(found) == 1:
        return found[0]
    if found:
        return await Picker(f"Models on {server.host}", [Item(model, str(model.model)) for model in found]).show(app)
    name = await Question("Model", f"{server.host} lists no models. Type the name of one.").show(app)
    return replace(server, model=name) if name else None


async def _ask_for_server(app: App[Any]) -> Endpoint | None:
    if not (url := await _ask_until_valid(app, "url", "A base URL, a host, or a whole endpoint.")):
        return None
    key = await _ask_until_valid(app, "key", f"Sent to {Endpoint(url).host} only. Leave it empty if none is needed.")
    return None if key is None else models.server_at(url, key)


async def _ask_until_valid(app: App[Any], setting: str, note: str) -> str | None:
    title, example = ("Server", "http://127.0.0.1:8080/v1") if setting == "url" else ("API key", "")
    while answer := await Question(title, note, example, secret=setting == "key").show(app):
        try:
            return models.checked(setting, answer)
        except ValueError as wanted:
            note = f"That must be {wanted}."
    return answer
