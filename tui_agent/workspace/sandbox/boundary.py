"""What every sandbox has: the policy's zones as they stand, a temp folder, and an environment with no secrets."""

import asyncio
import os
import shutil
import socket
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.pacing import uninterrupted
from tui_agent.workspace import installation
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.guest import Guest
from tui_agent.workspace.network.doors import Doors
from tui_agent.workspace.policy import Policy, Zones, permission_in
from tui_agent.workspace.sandbox import home
from tui_agent.workspace.sandbox.guarded import Guarded
from tui_agent.workspace.secrets import is_secret_variable


class NoSandbox(AgentError):
    pass


class Sandbox(ABC):
    shared_folders: tuple[str, ...] = ()  # Where other programs keep their sockets and scratch files.
    has_own_loopback = has_histories = False

    def __init__(self, policy: Policy, state_folder: Path, caches: Path) -> None:
        self.policy = policy
        self.guests: list[Guest] = []  # The commands that are running in it.
        self.mounted: Zones = {}  # As the last command had them.
        self._doors: Doors | None = None
        self._home = real(Path.home())
        self._shown = home.shown(self._home)
        self._variables = home.open_caches(caches)
        self._caches = real(caches)
        self._scratch = real(Path(tempfile.mkdtemp(prefix="tui-agent-")))
        self.temp = self._scratch / "tmp"
        self.temp.mkdir()
        self._guarded = Guarded(policy, state_folder)
        self._one_at_a_time = asyncio.Lock()
        self.follow_policy()
        policy.on_change = self.follow_policy
        self._put_imports_back = installation.stop_importing_from(
            lambda path: permission_in(self.zones | {policy.project: "write"}, path) == "write"
        )

    @property
    def doors(self) -> Doors:
        assert self._doors
        return self._doors

    def follow_policy(self) -> None:
        closed: Zones = dict.fromkeys((*(real(Path(one)) for one in self.shared_folders), self._home), "hidden")
        needed = (*self._shown.values(), *installation.folders())
        inside = (path for path in needed if not set(closed).isdisjoint(path.parents))
        shown: Zones = {path: "read" for path in inside if not path.is_relative_to(self.policy.project)}
        shown |= {path: "hidden" for path in shown if self.policy.is_secret(path)}
        self.zones: Zones = closed | shown | self.policy.zones() | {self.temp: "write", self._caches: "write"}

    async def launch(self, argv: list[str], environment: Mapping[str, str]) -> Launch:
        kept = {name: value for name, value in environment.items() if not is_secret_variable(name, value)}
        kept |= self._variables | {"TMPDIR": str(self.temp), "GIT_OPTIONAL_LOCKS": "0"}
        async with self._one_at_a_time:
            launch = await uninterrupted(asyncio.to_thread(self._confined, argv, kept))
        if self._doors and self._has_new_network():
            self._doors.close()
            self._doors = None
        self._doors = self._doors or Doors(self.policy, self.guests, self.socket_inside)
        if self.has_own_loopback:
            self._doors.follow_guests()
        return replace(launch, environment=self._doors.environment(kept))

    @abstractmethod
    def socket_inside(self, family: int) -> socket.socket: ...

    def ports_served(self) -> set[int]:
        """Inside, where this machine does not reach them."""
        return set()

    def sync_histories(self, is_between_commands: bool = False) -> list[str]:
        """Returns git's files whose changes were thrown away. It blocks."""
        return []

    def on_host(self, path: Path) -> Path:
        """The file that a confined command reaches by this path."""
        return path

    def close(self) -> None:
        if self._doors:
            self._doors.close()
        self._put_imports_back()
        shutil.rmtree(self._scratch, ignore_errors=True)

    @abstractmethod
    def _confined(self, argv: list[str], environment: dict[str, str]) -> Launch:
        """It blocks."""

    def all_zones(self, afresh: bool) -> Zones:
        """With what is guarded in the folders that are open, and outermost first."""
        policy = self.policy
        opened = [path for path in policy.open_folders if os.path.isdir(path)]
        zones = self._guarded.within(
            self.zones, [path for path in opened if set(opened).isdisjoint(path.parents)], afresh
        )
        return dict(sorted(zones.items(), key=lambda zone: len(zone[0].parts)))

    def _has_new_network(self) -> bool:
        return False
