"""The modes and the models that the editor offers."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import replace

from tui_agent.agent import models
from tui_agent.agent.agent import Agent
from tui_agent.base.errors import AgentError, ModelNeeded, UsageError
from tui_agent.base.messages import Json
from tui_agent.base.settings import MODE_NOTES, MODES, Endpoint
from tui_agent.base.text import did_you_mean, one_line

PATIENCE = 2  # Seconds for a server to list its models, while a session waits to open.
UNCHOSEN = "none"


class Menus:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._given_effort = agent, agent.settings.options.get("effort")
        self._models: dict[str, Endpoint] = {}  # An entry with no model stands for a server that is yet to be asked.
        self.connected_to = ""  # The model's name, as its server gives it.

    async def look_for_models(self) -> None:
        """No other remote host is contacted until the user picks it."""
        current, found = self._agent.endpoint, []
        if current.url:
            with contextlib.suppress(AgentError, TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    found = await models.models_at(current)
        elif not current.local:
            found = await models.local_models()
        for one in found:  # A window that was given for one model says nothing of another.
            self._add(one if current.model in (None, one.model) else replace(one, context_window=None))
        for server in (*self._agent.settings.endpoints, *models.services_with_keys()):
            if server.model or server.local or server.origin != current.origin:
                self._models.setdefault(server.name, server)

    def modes(self) -> Json:
        listed = [{"id": mode, "name": mode, "description": MODE_NOTES.get(mode)} for mode in MODES]
        return {"currentModeId": self._agent.mode, "availableModes": listed}

    def options(self) -> list[Json]:
        modes = {mode: MODE_NOTES.get(mode) for mode in MODES}
        current = self._current()
        places = {name: _place(endpoint) for name, endpoint in self._models.items()}
        unchosen = {UNCHOSEN: "no model is chosen"} if current == UNCHOSEN else {}
        return [_menu("mode", self._agent.mode, modes), _menu("model", current, unchosen | places)]

    def models_as_text(self) -> str:
        current = self._current()
        lines = (f"{'*' if name == current else ' '} {name}  ({_place(one)})" for name, one in self._models.items())
        return "\n".join(lines) or "No model was found."

    async def set_mode(self, mode: str) -> None:
        if mode not in MODES:
            raise UsageError(f"There is no mode {one_line(mode, 40)}. {did_you_mean(mode, MODES)}")
        await self._agent.set_mode(mode)
        if self._agent.mode != mode:
            raise AgentError(f"The mode is {self._agent.mode}, as {mode} does not work here.")

    async def set_model(self, name: str) -> str:
        """Returns what the user has still to do, if anything. A name that is not listed is one on the server in use."""
        if name == self._current():
            return ""
        unlisted = replace(self._agent.endpoint, model=name, local=None, context_window=None)
        chosen = self._models.get(name, unlisted)
        if not chosen.model and not chosen.local:
            if not (found := await models.models_at(chosen)):
                raise ModelNeeded(f"{chosen.host} lists no models. Name one in config.toml.")
            del self._models[name]
            for one in found:
                self._add(one)
            if len(found) > 1:
                return f"The models on {chosen.host} are now listed. Pick one."
            chosen = found[0]
        await self._agent.connect(replace(chosen, effort=chosen.effort or self._given_effort))
        models.remember(chosen)
        return ""

    def _current(self) -> str:
        """With no URL, the agent looks on this machine for the model. With no model, it takes a server's only one."""
        current = self._agent.endpoint
        if not (current.url or current.local or current.model):
            return UNCHOSEN
        model = None if current.local else self.connected_to or current.model
        fitting = [
            name
            for name, one in self._models.items()
            if current.url in ("", one.url) and current.local == one.local and model in (None, one.model)
        ]
        if model or current.local:
            return fitting[0] if fitting else self._add(replace(current, model=model))
        return fitting[0] if len(fitting) == 1 else UNCHOSEN

    def _add(self, endpoint: Endpoint) -> str:
        """Returns its name in the menu. That has its host if another server has a model of the same name."""
        name = endpoint.model or endpoint.local or ""
        if self._models.get(name, endpoint).url != endpoint.url:
            name = f"{name} on {endpoint.host}"
        self._models[name] = endpoint
        return name


def _place(endpoint: Endpoint) -> str:
    if endpoint.local or not endpoint.url:
        return "on this machine"
    return f"on {endpoint.host}" if endpoint.model else f"list the models on {endpoint.host}"


def _menu(name: str, current: str, notes: Mapping[str, str | None]) -> Json:
    options = [{"value": value, "name": value, "description": note} for value, note in notes.items()]
    return {
        "id": name,
        "name": name.title(),
        "category": name,
        "type": "select",
        "currentValue": current,
        "options": options,
    }
