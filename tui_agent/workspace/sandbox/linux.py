"""The sandbox on Linux: bubblewrap.

One idle process holds a network and a process namespace for the session, so that a command can reach and stop what
earlier ones left running. A spawner joins those with its own view of the files, and starts the commands. When that view
has to change, a new spawner takes over.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from tui_agent.base import programs
from tui_agent.workspace.commands import keeper
from tui_agent.workspace.commands.spawner import PATIENCE, Spawner
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.git import Repository
from tui_agent.workspace.network import listening
from tui_agent.workspace.policy import Policy, Zones, permission_in, zone_over
from tui_agent.workspace.sandbox.boundary import NoSandbox, Sandbox
from tui_agent.workspace.sandbox.history import History
from tui_agent.workspace.sandbox.masks import host_sockets, stand_in_for

TMP = Path("/tmp")
NAMESPACES = ["--unshare-user", "--unshare-net", "--unshare-pid"]
JOIN_NAMESPACES = ["--user", "--net", "--pid", "--mount", "--preserve-credentials"]
# git then takes a secret file's stand-in, which has its size and time, for the file unchanged.
COMPARE_SIZE_AND_TIME = "'core.checkStat=minimal' 'core.trustctime=false'"
NO_UPKEEP = "'gc.auto=0' 'maintenance.auto=false'"  # It would go on as a job.


class ConfinedSpawner(Spawner):
    def __init__(self, wrapper: list[str], bars_sockets: bool) -> None:
        self.wrapper, self.options = wrapper, ("--bar-sockets",) if bars_sockets else ()
        super().__init__(wrapper)
        try:
            self._mount_table = Path(f"/proc/{_greeting(self._channel)}/mountinfo")
            self._first_mounts = self._mount_table.read_bytes()
        except BaseException:
            self.close()
            raise

    @property
    def is_as_new(self) -> bool:
        """Not once it has ended, or a mount has moved or gone, as one does when the host replaces a hidden file."""
        try:
            return self._mount_table.read_bytes() == self._first_mounts
        except OSError:
            return False

    def _open_channel(self) -> tuple[socket.socket, socket.socket]:
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        ours.settimeout(PATIENCE)
        return ours, theirs


class Bubblewrap(Sandbox):
    shared_folders = ("/tmp", "/var/tmp", "/run", "/dev/shm")
    has_own_loopback = True

    def __init__(self, policy: Policy, state_folder: Path, caches: Path) -> None:
        self._bwrap, self._nsenter = _program("bwrap", "bubblewrap"), _program("nsenter", "util-linux")
        super().__init__(policy, state_folder, caches)
        self._holder: subprocess.Popen[bytes] | None = None
        self._holder_pid = self._doors_pid = 0
        self._histories: dict[Repository, History] = {}
        self._spawner: ConfinedSpawner | None = None
        self._has_landlock = keeper.can_bar_sockets()

    def on_host(self, path: Path) -> Path:
        return self.temp / path.relative_to(TMP) if zone_over(self.zones, path) == TMP else path

    def socket_inside(self, family: int) -> socket.socket:
        assert self._spawner
        self._doors_pid = self._holder_pid
        return self._spawner.new_socket(family)

    def ports_served(self) -> set[int]:
        return set(listening.listeners(str(self._holder_pid)).values())

    def sync_histories(self, is_between_commands: bool = False) -> list[str]:
        held_back = []
        for history in list(self._histories.values()):
            if is_between_commands:
                history.remove_links()
            held_back += history.sync(self._hidden_files if is_between_commands else None)
        return held_back

    def close(self) -> None:
        if self._spawner:
            self._spawner.close()
        if self._holder:
            self._holder.communicate()  # Its end takes every process in the namespace with it.
        super().close()

    def _confined(self, argv: list[str], environment: dict[str, str]) -> Launch:
        if not self._holder or self._holder.poll() is not None:
            self._hold_namespaces()
        is_as_new = bool(self._spawner and self._spawner.is_as_new)
        self.mounted = zones = self.all_zones(afresh=not is_as_new)
        for repository in (one for one in self.policy.histories if one not in self._histories):
            self._histories[repository] = History(repository, self._scratch / f"git-{len(self._histories)}")
        self.has_histories = bool(self.policy.histories) or (self.has_histories and len(self.guests) > 1)
        for repository in self.policy.histories:
            self._histories[repository].sync(self._hidden_files)
        wrapper = [
            *(self._nsenter, f"--target={self._holder_pid}", *JOIN_NAMESPACES),
            *(self._bwrap, "--unshare-user", "--unshare-ipc", "--cap-drop", "ALL", *self._mounts(zones)),
        ]
        if not (self._spawner and is_as_new and self._spawner.wrapper == wrapper):
            previous, self._spawner = self._spawner, ConfinedSpawner(wrapper, self._has_landlock)
            if previous:
                previous.close()
        if settings := [COMPARE_SIZE_AND_TIME] * bool(self._hidden_files) + [NO_UPKEEP] * self.has_histories:
            given = environment.get("GIT_CONFIG_PARAMETERS", "")
            environment["GIT_CONFIG_PARAMETERS"] = " ".join((given, *settings)).strip()
        return Launch(argv, self.policy.project, environment, self._spawner)

    @property
    def _hidden_files(self) -> list[Path]:
        return [path for path, rule in self.mounted.items() if rule == "hidden" and self.policy.top in path.parents]

    def _has_new_network(self) -> bool:
        return self._doors_pid != self._holder_pid

    def _hold_namespaces(self) -> None:
        if self._holder:
            self._holder.communicate()
        ours, theirs = socket.socketpair()
        with ours:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
            ours.settimeout(PATIENCE)
            options = [*NAMESPACES, "--dev-bind", "/", "/", "--proc", "/proc", "--die-with-parent"]
            with theirs:
                self._holder = subprocess.Popen(
                    [self._bwrap, *options, "/bin/sh", "-c", r"printf '\0'; read -r _"],
                    stdin=subprocess.PIPE,
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            self._holder_pid = _greeting(ours)

    def _mounts(self, zones: Zones) -> list[str]:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--ro-bind", "/proc", "/proc"]
        blanked, settings = [], {path for path in self._shown.values() if os.path.isfile(path)}
        for path, permission in zones.items():
            name = str(path)
            if path == TMP:
                mounts += ["--bind", str(self.temp), name]
            elif not os.access(name, os.F_OK) or os.path.realpath(name) != name:  # A command may have made a link.
                continue
            elif permission != "hidden":
                mounts += ["--bind" if permission == "write" else "--ro-bind", name, name]
            elif path in settings:
                mounts += ["--ro-bind", stand_in_for(path, self._scratch), name]
            elif permission_in(zones, path.parent) == "hidden" and path != self._home:
                continue
            elif os.path.isdir(name):
                mounts += ["--tmpfs", name]
                blanked += [] if name in self.shared_folders else [name]
            else:
                is_in_view_of_git = path.is_relative_to(self.policy.top)
                mounts += ["--ro-bind", stand_in_for(path, self._scratch) if is_in_view_of_git else os.devnull, name]
        for named, target in self._shown.items():  # Such as a link into a folder of dotfiles.
            if zone_over(zones, named) == self._home and named.is_symlink() and named.parent == real(named.parent):
                mounts += ["--symlink", str(target), str(named)]
        for repository in self.policy.histories:
            mounts += self._histories[repository].mounts()
        for path in () if self._has_landlock else sorted(host_sockets()):
            if permission_in(zones, path) != "hidden":  # A read-only mount does not stop a connection.
                mounts += ["--ro-bind", os.devnull, str(path)]
        mounts += ["--ro-bind-try", "/run/current-system", "/run/current-system"]  # NixOS keeps its programs there.
        return mounts + [word for name in blanked for word in ("--remount-ro", name)]


def _program(name: str, package: str) -> str:
    if not (found := programs.find(name)):
        raise NoSandbox(f"{name} is not on PATH. Install {package} (apt install {package}).")
    return found


def _greeting(channel: socket.socket) -> int:
    """The id of the process that has started, as our namespace knows it. The kernel sends that along."""
    said, notes, _, _ = channel.recvmsg(4096, 128)
    if said != keeper.HELLO:
        complaint = said + b"".join(iter(lambda: channel.recv(4096), b""))
        raise NoSandbox(complaint.decode(errors="replace").strip() or "the sandbox has ended")
    return int.from_bytes(notes[0][2][:4], sys.byteorder)
