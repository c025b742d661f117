"""What comes before a session's workspace, and outlasts it: the project's folder, or a worktree of it."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Emit
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import Tenancy
from tui_agent.base.text import well_formed
from tui_agent.workspace.workspace import Workspace

if TYPE_CHECKING:
    from tui_agent.workspace.worktree import Worktree


class Machine:
    _worktree: "Worktree | None" = None

    async def settle(self, folder: str, worktree: str | None) -> tuple[str, str]:
        """Returns the project's folder, and the name of its worktree if one was asked for."""
        if not os.path.isdir(folder := os.path.realpath(os.path.expanduser(folder))):
            raise UsageError(well_formed(f"There is no folder {folder}. Name the project's with --project."))
        if worktree is None:
            return folder, ""
        from tui_agent.workspace.worktree import Worktree

        self._worktree = await uninterrupted(asyncio.to_thread(Worktree, Path(folder), worktree))
        return str(self._worktree.project), self._worktree.name

    async def open(self, tenancy: Tenancy, emit: Emit) -> Workspace:
        return Workspace(tenancy, emit)

    async def leave(self) -> str:
        """Returns what the user should know."""
        return well_formed(await asyncio.to_thread(self._worktree.leave)) if self._worktree else ""
