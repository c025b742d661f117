"""Walks the user from nothing to an endpoint with a model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from textual.app import App

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice, Progress
from tui_agent.base.settings import DEFAULT_LOCAL_MODEL, Endpoint, Settings
from tui_agent.config import remembered, values
from tui_agent.config.resolve import with_known_key
from tui_agent.providers import discovery
from tui_agent.providers.failures import BadKey
from tui_agent.providers.probe import ModelNeeded
from tui_agent.providers.transport import Unreachable
from tui_agent.ui.dialogs.picker import Item, Picker, Question

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver

BY_URL = Endpoint(name="by URL")


async def connect_or_choose(driver: "Driver") -> None:
    """Connects as the settings say, and asks only for what they leave open."""
    driver.emit(Progress("Connecting"))
    try:
        await driver.agent.connect()
    except ModelNeeded:
        driver.emit(Progress("Choosing a model"))
        app, wanted = driver.app, driver.agent.endpoint
        choice = await (choose_among(app, wanted) if wanted.url else choose_model(app, driver.agent.settings, wanted))
        if not choice:
            raise AgentError("No model is chosen. Pick one with /model.") from None
        window, effort = wanted.context_window or choice.context_window, wanted.effort or choice.effort
        await switch_to(driver, replace(choice, context_window=window, effort=effort))


async def switch_to(driver: "Driver", endpoint: Endpoint) -> None:
    driver.emit(Progress("Connecting"))
    server = (await driver.agent.connect(endpoint)).server
    remembered.remember(endpoint)
    driver.emit(Notice(f"Using {server.model} on {'this machine' if endpoint.local else endpoint.host}."))


async def choose_model(app: App[Any], settings: Settings, current: Endpoint) -> Endpoint | None:
    found = await discovery.local_models()
    servers = [*settings.endpoints, *discovery.services_with_keys()]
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
    try:
        models = await discovery.models_at(server)
    except (BadKey, Unreachable):
        raise
    except AgentError:
        models = []
    if len(models) == 1:
        return models[0]
    if models:
        return await Picker(f"Models on {server.host}", [Item(model, str(model.model)) for model in models]).show(app)
    name = await Question("Model", f"{server.host} lists no models. Type the name of one.").show(app)
    return replace(server, model=name) if name else None


async def _ask_for_server(app: App[Any]) -> Endpoint | None:
    if not (url := await _ask_until_valid(app, "url", "A base URL, a host, or a whole endpoint.")):
        return None
    endpoint = Endpoint(url)
    key = await _ask_until_valid(app, "key", f"Sent to {endpoint.host} only. Leave it empty if none is needed.")
    if key:
        remembered.remember_key(replace(endpoint, key=key))
    return None if key is None else with_known_key(endpoint)


async def _ask_until_valid(app: App[Any], setting: str, note: str) -> str | None:
    title, example = ("Server", "http://127.0.0.1:8080/v1") if setting == "url" else ("API key", "")
    while answer := await Question(title, note, example, secret=setting == "key").show(app):
        try:
            return str(values.ENDPOINT[setting](answer))
        except ValueError as wanted:
            note = f"That must be {wanted}."
    return answer
