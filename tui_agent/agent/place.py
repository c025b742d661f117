"""Where the project is: the folder that the user named, or a worktree of it. Each session hands it to the next."""

from tui_agent.base.events import FrontEnd, Notice
from tui_agent.base.project import Tenancy
from tui_agent.base.settings import Settings
from tui_agent.workspace.workspace import Machine, Workspace


class Place:
    def __init__(self, machine: Machine, front_end: FrontEnd) -> None:
        self._machine, self._front_end = machine, front_end
        self._tenants = 0
        self.folder, self.worktree = "", ""
        self.farewell = ""  # What became of the worktree.

    @staticmethod
    async def open(settings: Settings, front_end: FrontEnd) -> "Place":
        place = Place(Machine(), front_end)
        place.folder, place.worktree = await place._machine.settle(str(settings.project), settings.worktree)
        if place.worktree:
            front_end.emit(Notice(f"Working in {place.folder}, on the branch {place.worktree}."))
        return place

    def enter(self) -> None:
        self._tenants += 1

    async def workspace_for(self, tenancy: Tenancy) -> Workspace:
        return Workspace(tenancy, self._front_end.emit)

    async def leave(self) -> None:
        self._tenants -= 1
        if not self._tenants and (farewell := await self._machine.leave()):
            self.farewell = farewell
            self._front_end.emit(Notice(farewell))
