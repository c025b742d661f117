"""Where the project is: on which machine, in which folder or worktree. Each session hands it to the next."""

import os
from pathlib import Path
from typing import Protocol

from tui_agent.base import programs
from tui_agent.base.errors import UsageError
from tui_agent.base.events import Emit, FrontEnd, Notice
from tui_agent.base.project import Tenancy, address_of
from tui_agent.base.settings import HOSTED, Settings
from tui_agent.base.text import one_line
from tui_agent.config import remembered
from tui_agent.sessions import catalogue
from tui_agent.workspace.machine import Machine
from tui_agent.workspace.workspace import Workspace


class AnyMachine(Protocol):
    async def settle(self, folder: str, worktree: str | None) -> tuple[str, str]: ...
    async def open(self, tenancy: Tenancy, emit: Emit) -> Workspace: ...
    async def leave(self) -> str: ...


class Place:
    def __init__(self, on: str, machine: AnyMachine, asked_for: str, folder: str, worktree: str, emit: Emit) -> None:
        self.on, self.machine, self.folder, self.worktree = on, machine, folder, worktree
        self.asked_for = asked_for  # The folder as it was named.
        self.address = address_of(on, folder)
        self.farewell = ""  # What became of the worktree.
        self._emit, self._tenants = emit, 0

    @staticmethod
    async def for_session(settings: Settings, front_end: FrontEnd, current: "Place | None") -> "Place":
        on, folder = _wanted(settings, current)
        if current and on == current.on and (not on or folder == current.folder):
            return current
        if on and on != settings.on:
            front_end.emit(Notice(f"This session's project is {folder}, by way of: {on}"))
        machine = _far_machine(on, settings, front_end) if on else Machine()
        settled, worktree = await machine.settle(folder, None if current else settings.worktree)
        if on:
            remembered.note_machine(on)
        if worktree:
            front_end.emit(Notice(f"Working in {settled}, on the branch {worktree}."))
        return Place(on, machine, folder, settled, worktree, front_end.emit)

    def options_to_return(self) -> list[str]:
        """A session finds its own way back to another machine, though not into a worktree there."""
        worktree = ["--worktree", self.worktree] if self.worktree else []
        if self.on:
            return [*worktree, "--on", self.on, "--project", self.asked_for] if worktree else []
        folder = os.path.realpath(os.path.expanduser(self.asked_for))
        return worktree if folder == os.path.realpath(os.environ.get("PWD", "")) else [*worktree, "--project", folder]

    def enter(self) -> None:
        self._tenants += 1

    async def leave(self) -> None:
        self._tenants -= 1
        if not self._tenants and (farewell := await self.machine.leave()):
            self.farewell = farewell
            self._emit(Notice(farewell))


def _wanted(settings: Settings, current: Place | None) -> tuple[str, str]:
    """A stored session goes back to its machine. What it recorded there must never be undone here, or the reverse."""
    on, folder = (current.on, current.folder) if current else (settings.on, str(settings.project))
    stored = catalogue.header_of(settings.sessions_dir, settings.session) if settings.session else None
    if not stored or (not stored.on and not on):
        return on, folder
    if not stored.on:
        if not current:
            raise UsageError(f"Session {settings.session} is of a project on this machine. Open it without --on.")
        return "", stored.project
    as_left = stored.project.removeprefix(address_of(stored.on, ""))
    if settings.on and not current:
        return settings.on, as_left if folder == "." and settings.worktree is None else folder
    if not remembered.knows_machine(stored.on):  # A session's file may come from anyone.
        raise UsageError(
            f"Session {settings.session} would run `{one_line(stored.on)}`. If you trust that, give it as --on."
        )
    return stored.on, as_left


def _far_machine(on: str, settings: Settings, front_end: FrontEnd) -> AnyMachine:
    from tui_agent.workspace.remote.machine import FarMachine

    programs.distrust(Path.cwd())  # It may be mounted there.
    keys = {os.getenv(name) for name in ("AGENT_API_KEY", *HOSTED)} | {
        one.key for one in (settings.endpoint, *settings.endpoints)
    }
    environment = {name: value for name, value in programs.environment().items() if not value or value not in keys}
    return FarMachine(on, environment, front_end.ask_for_line, front_end.emit)
