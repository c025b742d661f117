"""The sandbox on Linux: bubblewrap.

One idle process holds a network and a process namespace for the session, so that a command can reach and stop what
earlier ones left running. A spawner joins those with its own view of the files, and starts the commands. When that view
has to change, a new spawner takes over.
"""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

from tui_agent.workspace.permissions.access import Access
from tui_agent.workspace.sandbox import spawner_child
from tui_agent.workspace.sandbox.boundary import NoSandbox, Sandbox
from tui_agent.workspace.sandbox.spawner import Spawner

TMP = Path("/tmp")
NAMESPACES = ["--unshare-user", "--unshare-net", "--unshare-pid"]
JOIN_NAMESPACES = ["--user", "--net", "--pid", "--mount", "--preserve-credentials"]
SPAWNER = "/run/tui-agent-spawner"  # The package itself may be in a hidden folder.


class Bubblewrap(Sandbox):
    shared_folders = ("/tmp", "/var/tmp", "/run", "/dev/shm")

    def __init__(self, access: Access) -> None:
        super().__init__(access)
        self._holder: subprocess.Popen[bytes] | None = None
        self._holder_pid = 0
        self._spawner: Spawner | None = None
        self._has_landlock = spawner_child.can_bar_sockets()

    def host(self) -> Spawner:
        if not self._holder or self._holder.poll() is not None:
            self._hold_namespaces()
        argv = [
            *("nsenter", f"--target={self._holder_pid}", *JOIN_NAMESPACES),
            *("bwrap", "--unshare-user", "--unshare-ipc", "--cap-drop", "ALL", *self._mounts()),
            *(os.path.realpath(sys.executable), "-IS", SPAWNER, *(["--bar-sockets"] if self._has_landlock else [])),
        ]
        if not (self._spawner and self._spawner.is_as_new(argv)):
            self._dismiss_spawner()
            self._spawner = Spawner(argv)
        return self._spawner

    def on_host(self, path: Path) -> Path:
        is_private_tmp = self.rule_over(path)[0] == f"{TMP}/"
        return self.temp / path.relative_to(TMP) if is_private_tmp else path

    def inner_pid(self, pid: int) -> int | None:
        with contextlib.suppress(OSError):
            numbers = Path(f"/proc/{pid}/status").read_text().partition("NSpid:")[2].partition("\n")[0].split()
            return int(numbers[-1]) if len(numbers) > 1 else None
        return None

    def close(self) -> None:
        self._dismiss_spawner()
        if self._holder:
            self._holder.communicate()  # Its end takes every process in the namespace with it.
        super().close()

    def _dismiss_spawner(self) -> None:
        if self._spawner:
            self._spawner.close()
            self._spawner = None

    def _hold_namespaces(self) -> None:
        if self._holder:
            self._holder.communicate()
        options = [*NAMESPACES, "--dev-bind", "/", "/", "--proc", "/proc", "--die-with-parent"]
        self._holder = holder = subprocess.Popen(
            ["bwrap", *options, "/bin/sh", "-c", "echo ready; read -r _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )
        assert holder.stdout
        if holder.stdout.readline() != b"ready\n":
            self._holder = None
            raise NoSandbox(holder.communicate()[1].decode(errors="replace").strip() or "bwrap did not start")
        self._holder_pid = next((child.pid for child in psutil.Process(holder.pid).children()), 0)

    def _mounts(self) -> list[str]:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--ro-bind", "/proc", "/proc"]
        blanked = []
        for path, permission in self.rules.items():
            if path == TMP:
                mounts += ["--bind", str(self.temp), str(path)]
            elif not os.access(path, os.F_OK) or path.is_symlink():  # A command may have made .git a link.
                continue
            elif permission != "hidden":
                mounts += ["--bind" if permission == "write" else "--ro-bind", str(path), str(path)]
            elif self.permission(path.parent) != "hidden":
                mounts += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
                blanked += [path] if path.is_dir() and str(path) not in self.shared_folders else []
        for socket in () if self._has_landlock else sorted(_host_sockets()):
            if self.permission(socket) != "hidden":  # A read-only mount does not stop a connection.
                mounts += ["--ro-bind", "/dev/null", str(socket)]
        mounts += ["--ro-bind", spawner_child.__file__, SPAWNER]
        mounts += ["--ro-bind-try", "/run/current-system", "/run/current-system"]  # NixOS keeps its programs there.
        return mounts + [word for path in blanked for word in ("--remount-ro", str(path))]


def _host_sockets() -> set[Path]:
    """The kernel lists the name that a socket was bound to, which may be relative, or have been changed since."""
    rows = (line.split(None, 7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:])
    names = {row[7] for row in rows if len(row) == 8 and not row[7].startswith("@")}
    paths = {Path(name) for name in names if name.startswith("/")}
    if len(paths) < len(names):
        for socket in psutil.net_connections("unix"):
            if socket.pid and socket.laddr and str(socket.laddr)[0] not in "/@":
                paths.add(Path(f"/proc/{socket.pid}/cwd/{socket.laddr}"))
    found = set()
    for path in paths:
        with contextlib.suppress(OSError):
            found |= {one.resolve() for one in ([path] if path.exists() else path.parent.iterdir()) if one.is_socket()}
    return found
