"""`--doctor`: the settings in force and where each came from, and what works on this machine."""

import contextlib
import shutil
import sys
from collections.abc import AsyncIterator

from tui_agent.base.errors import AgentError
from tui_agent.base.events import FrontEnd
from tui_agent.base.settings import Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import visible
from tui_agent.base.version import VERSION
from tui_agent.providers import discovery
from tui_agent.providers.connection import connect
from tui_agent.workspace.permissions.access import Access

WINDOW_SOURCES = {"setting": "as set", "server": "from the server", "table": "from a table", "guess": "a guess"}


async def examine(settings: Settings) -> int:
    exit_code = 0
    async for name, finding in _findings(settings):
        if isinstance(finding, AgentError) and name == "model server":
            exit_code = 1
        print(visible(f"{name:20} {finding}"), flush=True)
    return exit_code


async def _findings(settings: Settings) -> AsyncIterator[tuple[str, object]]:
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
    try:
        async with contextlib.AsyncExitStack() as cleanup:
            server = (await connect(endpoint, FrontEnd(), cleanup)).server
        yield "model server", f"{server.model} over the {server.api} protocol"
        yield "window", f"{server.window.tokens:,} tokens, {WINDOW_SOURCES[server.window.source]}"
    except AgentError as error:
        yield "model server", error
    try:
        with contextlib.closing(Access(settings.project, [], [FOLDERS.user_state_path])) as access:
            access.confine(True)
        yield "sandbox", "works"
    except AgentError as error:
        yield "sandbox", error
    yield "git, for /undo", shutil.which("git") or "not found: install it"
