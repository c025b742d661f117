"""The methods that an editor calls, and the sessions that it has open."""

import asyncio
import os
from collections.abc import Callable
from datetime import UTC, datetime

from tui_agent.acp.rpc import NOT_FOUND, Method, Peer, RpcError, field
from tui_agent.acp.session import EditorSession
from tui_agent.acp.updates import Updates
from tui_agent.agent.library import Library
from tui_agent.base.listings import SessionListing
from tui_agent.base.messages import Json
from tui_agent.base.settings import Settings
from tui_agent.base.text import one_line
from tui_agent.base.version import VERSION

LoadSettings = Callable[..., Settings]  # Takes further options. Each session reads config.toml afresh.
PAGE = 100  # Of the list of sessions.
GREETING = {
    "protocolVersion": 1,
    "agentInfo": {"name": "tui-agent", "version": VERSION},
    "authMethods": [],
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
    },
}


class Server:
    def __init__(self, peer: Peer, load_settings: LoadSettings) -> None:
        self._peer, self._load_settings = peer, load_settings
        self._sessions: dict[str, EditorSession] = {}
        self._shows_notices = False
        self.methods: dict[str, Method] = {
            "initialize": self._initialize,
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/list": self._list,
            "session/close": self._close,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_mode": self._set_mode,
            "session/set_config_option": self._set_option,
        }

    def cancel_all(self) -> None:
        for session in self._sessions.values():
            session.cancel()

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def _initialize(self, params: Json) -> Json:
        abilities = field(field(params, "clientCapabilities", dict, {}), "session", dict, {})
        self._shows_notices = abilities.get("notices") is not None
        return GREETING

    async def _new(self, params: Json) -> Json:
        while (session := await self._open(params, None)).name in self._sessions:  # Names are only nearly unique.
            await session.close()
        self._sessions[session.name] = session
        return {"sessionId": session.name} | await session.begin()

    async def _load(self, params: Json) -> Json:
        session = await self._stored(params)
        await session.replay()
        return await session.begin()

    async def _resume(self, params: Json) -> Json:
        return await (await self._stored(params)).begin()

    async def _list(self, params: Json) -> Json:
        folder, cursor = _folder(params) if params.get("cwd") else "", field(params, "cursor", str, "0")
        if not cursor.isdecimal() or len(cursor) > 9:
            raise RpcError("cursor must be the nextCursor of an earlier answer.")
        end = int(cursor) + PAGE
        listed = await Library(self._load_settings(project="/").sessions_dir, folder).find("", end + 1)
        found = [one for one in listed if folder in ("", one.project)]
        page = {"sessions": [_described(one, params.get("cwd")) for one in found[end - PAGE : end]]}
        return page | ({"nextCursor": str(end)} if found[end:] else {})

    async def _close(self, params: Json) -> Json:
        await self._sessions.pop(self._session(params).name).close()
        return {}

    async def _prompt(self, params: Json) -> Json:
        return {"stopReason": await self._session(params).prompt(field(params, "prompt", list))}

    async def _cancel(self, params: Json) -> Json:
        self._session(params).cancel()
        return {}

    async def _set_mode(self, params: Json) -> Json:
        await self._session(params).choose("mode", field(params, "modeId", str))
        return {}

    async def _set_option(self, params: Json) -> Json:
        option, value = field(params, "configId", str), field(params, "value", str)
        return {"configOptions": await self._session(params).choose(option, value)}

    def _session(self, params: Json) -> EditorSession:
        if (name := field(params, "sessionId", str)) not in self._sessions:
            raise RpcError(f"Session {one_line(name)} is not open. Load it, or start a new one.", NOT_FOUND)
        return self._sessions[name]

    async def _stored(self, params: Json) -> EditorSession:
        if (name := field(params, "sessionId", str)) not in self._sessions:
            self._sessions[name] = await self._open(params, name)
        elif (folder := self._sessions[name].folder) != _folder(params):
            raise RpcError(f"Session {name} is open in {folder}. Close it there first.")
        return self._sessions[name]

    async def _open(self, params: Json, name: str | None) -> EditorSession:
        settings = self._load_settings(project=_folder(params), session=name)
        has_mcp_servers = bool(field(params, "mcpServers", list, []))
        updates = Updates(self._peer, self._shows_notices)
        session = await EditorSession.open(settings, updates)
        if has_mcp_servers:
            updates.notice("tui-agent does not use MCP servers. To add a service, write a skill for its client.")
        return session


def _folder(params: Json) -> str:
    if not os.path.isabs(folder := field(params, "cwd", str)) or not os.path.isdir(folder):
        raise RpcError(f"cwd must be the absolute path of a folder, not {one_line(folder)!r}.")
    return os.path.realpath(folder)


def _described(session: SessionListing, cwd: str | None) -> Json:
    """The editor may know the folder by a link to it."""
    return {
        "sessionId": session.name,
        "cwd": cwd or session.project,
        "title": one_line(session.title, 100) or session.name,
        "updatedAt": datetime.fromtimestamp(session.modified, UTC).isoformat(timespec="seconds"),
    }
