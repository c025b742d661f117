"""`--doctor`: the settings in force and where each came from, and what works on this machine."""

import contextlib
import sys
from collections.abc import AsyncIterator, Iterator

from tui_agent.base import programs
from tui_agent.base.errors import AgentError
from tui_agent.base.events import FrontEnd
from tui_agent.base.project import Tenancy
from tui_agent.base.settings import Endpoint, Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import visible
from tui_agent.base.version import VERSION
from tui_agent.providers import discovery
from tui_agent.providers.connection import connect
from tui_agent.providers.features import LACKS
from tui_agent.providers.server import Server
from tui_agent.providers.trial import round_trip
from tui_agent.workspace.workspace import Workspace

WINDOW_SOURCES = {"setting": "as set", "server": "from the server", "table": "from a table", "guess": "a guess"}

Findings = AsyncIterator[tuple[str, object]]


async def examine(settings: Settings, with_trial: bool = False) -> int:
    """`with_trial` also sends the model two small requests, which a hosted service charges for."""
    exit_code = 0
    async for name, finding in _findings(settings, with_trial):
        if isinstance(finding, AgentError):
            exit_code = 1
        print(visible(f"{name:20} {finding}"), flush=True)
    return exit_code


async def _findings(settings: Settings, with_trial: bool) -> Findings:
    endpoint = settings.endpoint
    yield "tui-agent", f"{VERSION}, on Python {sys.version.split()[0]}"
    yield "config folder", FOLDERS.user_config_path
    yield "sessions", settings.sessions_dir
    yield "logs and snapshots", FOLDERS.user_state_path
    shown = {
        **{name: getattr(endpoint, name) for name in ("model", "api", "local", "context_window", "effort")},
        "url": endpoint.url and endpoint.origin,
        "key": endpoint.key and "set",
        "headers": tuple(endpoint.headers),
        **{name: getattr(settings, name) for name in ("mode", "allow", "max_iter", "tools", "download_vocabulary")},
    }
    for name, value in shown.items():
        text = ", ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
        yield name, f"{text}  ({settings.sources.get(name, 'default')})" if text else "not set"

    found = await discovery.local_models()
    yield "local models", ", ".join(f"{one.model} ({one.name} on {one.host})" for one in found) or "none found"
    yield "keys noticed", ", ".join(one.name for one in discovery.services_with_keys()) or "none"
    async for finding in _model_findings(endpoint, with_trial):
        yield finding
    try:
        state = str(FOLDERS.user_state_path)
        workspace = Workspace(Tenancy(str(settings.project), "doctor", "doctor", state, (state,)), FrontEnd().emit)
        try:
            await workspace.set_mode("auto")
        finally:
            await workspace.close()
        yield "sandbox", "works"
    except AgentError as error:
        yield "sandbox", str(error)  # Only auto needs it, so this is no failure.
    yield "git, for /undo", programs.find("git") or "not found: install it"


async def _model_findings(endpoint: Endpoint, with_trial: bool) -> Findings:
    async with contextlib.AsyncExitStack() as cleanup:
        try:
            model = await connect(endpoint, FrontEnd(), cleanup, afresh=with_trial)
        except AgentError as error:
            yield "model server", error
            return
        try:
            outcome: object = await round_trip(model) if with_trial else "not tried: add --try"
        except AgentError as error:
            outcome = error
    for finding in _what_is_known(model.server):
        yield finding
    yield "round trip", outcome


def _what_is_known(server: Server) -> Iterator[tuple[str, str]]:
    yield "model server", f"{server.model} over the {server.api} protocol"
    yield "window", f"{server.window.tokens:,} tokens, {WINDOW_SOURCES[server.window.source]}"
    if server.max_output:
        yield "longest reply", f"{server.max_output:,} tokens"
    for feature, lack in LACKS.items():
        if feature in server.lacks:
            yield "it lacks", f"{feature}: {lack.consequence}"
