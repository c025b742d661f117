"""What every sandbox has: the policy's zones as they stand, a temp folder, and an environment with no secrets."""

import asyncio
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.pacing import uninterrupted
from tui_agent.workspace import installation
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.files.disk import fingerprint, real
from tui_agent.workspace.policy import Policy, Zones, permission_in
from tui_agent.workspace.sandbox.guarded import Guarded
from tui_agent.workspace.secrets import is_secret_variable


class NoSandbox(AgentError):
    pass


class Sandbox(ABC):
    shared_folders: tuple[str, ...] = ()  # Where other programs keep their sockets and scratch files.

    def __init__(self, policy: Policy, state_folder: Path) -> None:
        self.policy = policy
        self._scratch = real(Path(tempfile.mkdtemp(prefix="tui-agent-")))
        self.temp = self._scratch / "tmp"
        self.temp.mkdir()
        self._guarded = Guarded(policy, state_folder / "guarded" / f"{fingerprint(os.fsencode(policy.project))}.json")
        self._one_at_a_time = asyncio.Lock()
        self.follow_policy()
        self._put_imports_back = installation.stop_importing_from(
            lambda path: permission_in(self.zones, path) == "write"
        )

    def follow_policy(self) -> None:
        shared: Zones = {real(Path(folder)): "hidden" for folder in self.shared_folders}
        readable: Zones = dict.fromkeys(self._programs_in(list(shared)), "read")
        self.zones: Zones = shared | readable | self.policy.zones()
        self.zones[self.temp] = "write"

    async def launch(self, argv: list[str], environment: Mapping[str, str]) -> Launch:
        kept = {name: value for name, value in environment.items() if not is_secret_variable(name, value)}
        kept |= {"TMPDIR": str(self.temp), "XDG_CACHE_HOME": str(self.temp / "cache"), "GIT_OPTIONAL_LOCKS": "0"}
        async with self._one_at_a_time:
            return await uninterrupted(asyncio.to_thread(self._confined, argv, kept))

    def on_host(self, path: Path) -> Path:
        """The file that a confined command reaches by this path."""
        return path

    def close(self) -> None:
        self._put_imports_back()
        shutil.rmtree(self._scratch, ignore_errors=True)

    @abstractmethod
    def _confined(self, argv: list[str], environment: dict[str, str]) -> Launch:
        """It blocks."""

    def all_zones(self, afresh: bool) -> Zones:
        """With what is guarded in the folders that are open, and outermost first."""
        policy = self.policy
        opened = [path for path in (policy.top, *policy.reads, *policy.writes) if os.path.isdir(path)]
        zones = self._guarded.within(
            self.zones, [path for path in opened if set(opened).isdisjoint(path.parents)], afresh
        )
        return dict(sorted(zones.items(), key=lambda zone: len(zone[0].parts)))

    def _programs_in(self, hidden: list[Path]) -> list[Path]:
        """A virtual environment that happens to be under /tmp still has to work."""
        folders = (
            real(Path(folder))
            for folder in (*os.get_exec_path(), *map(str, installation.folders()))
            if os.path.isabs(folder)
        )
        inside = (folder for folder in folders if not set(hidden).isdisjoint(folder.parents))
        whole = (folder.parent if os.access(folder.parent / "pyvenv.cfg", os.F_OK) else folder for folder in inside)
        return [folder for folder in whole if not folder.is_relative_to(self.policy.project)]
