"""The sandbox on macOS: Seatbelt. It has no network namespace, so loopback is the host's."""

import os
import socket
import sys
from pathlib import Path

from tui_agent.workspace.commands.keeper import OWN_TERMINAL
from tui_agent.workspace.commands.spawner import Spawner
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.policy import Zones
from tui_agent.workspace.sandbox.boundary import Sandbox
from tui_agent.workspace.sandbox.history import COMMON_STATE, OWN_STATE, SHARED

# A later rule beats an earlier one. Of sysctl, `kern.procargs2` would give the agent's environment, and its key.
BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow sysctl-read
  (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "kern.max" "kern.proc.pid." "kern.proc.pgrp." "net.routetable.")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ngroups" "kern.secure_kernel" "kern.usrstack64"
    "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|tty|fd/[0-9]+)$") (literal (param "TERMINAL")))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(deny file-read-data (require-all (regex #"^/dev/ttys[0-9]+$") (require-not (literal (param "TERMINAL")))
  (require-not (extension "com.apple.sandbox.pty"))))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper" "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound network-outbound (subpath (param "TEMP")))
"""
RULES = {
    "hidden": "(deny file-read-data file-write* (subpath {0}))",
    "read": "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    "write": "(allow file-read-data file-write* (subpath {0}))",
}
UNMOVABLE = "(deny file-write-unlink (literal {0}))"
# mktemp and Apple's shims, such as make and git, use this folder whatever TMPDIR says. Other programs' files stay shut.
APPLES_TEMP = '(allow file-read-data file-write* (require-all (subpath {0}) (regex #"/T/(tmp\\.|xcrun_db)")))'
GITS_NAMES = rf"/({COMMON_STATE}|{OWN_STATE}|index\.stash\.[0-9]+|next-index-[0-9]+)(\.lock|\.new)*$"
GITS_STATE = f'(allow file-write* (require-all (subpath {{0}}) (regex #"{GITS_NAMES}")))'
NO_LINKS = "(deny file-write-create (require-all (subpath {0}) (vnode-type SYMLINK)))"
DARWIN_USER_TEMP_DIR = 65537  # For confstr.


class Seatbelt(Sandbox):
    _spawner: Spawner | None = None

    def wrapper(self, zones: Zones) -> list[str]:
        """Paths go in as parameters, so that no name can be read as part of the profile."""
        rules = [(rule, folder) for folder in _apples_temp() for rule in (RULES["hidden"], APPLES_TEMP)]
        rules += [(RULES[permission], path) for path, permission in zones.items()]
        for repository in self.policy.histories:
            levels = dict.fromkeys((repository.common, repository.own))
            rules += [(RULES["write"], level / name) for level in levels for name in SHARED]
            rules += [(GITS_STATE, repository.common), (RULES["read"], repository.common / "objects/info")]
            rules += [(NO_LINKS, repository.common)]
        # A rule goes by path, so what it guards must not be carried off with a folder above it.
        above = {above for path, permission in zones.items() if permission != "write" for above in path.parents}
        rules += [(UNMOVABLE, folder) for folder in sorted(above)]
        lines = [rule.format(f'(param "P{number}")') for number, (rule, _) in enumerate(rules)]
        parameters = [f"-DP{number}={path}" for number, (_, path) in enumerate(rules)]
        parameters += [f"-DTEMP={self.temp}", f"-DTERMINAL={os.fsdecode(OWN_TERMINAL)}"]
        return ["/usr/bin/sandbox-exec", "-p", BASE + "\n".join(lines), *parameters, "--"]

    def socket_inside(self, family: int) -> socket.socket:
        return socket.socket(family)

    def close(self) -> None:
        if self._spawner:
            self._spawner.close()
        super().close()

    def _confined(self, argv: list[str], environment: dict[str, str]) -> Launch:
        self._spawner = self._spawner if self._spawner and self._spawner.is_alive else Spawner()
        self.mounted = self.all_zones(afresh=False)
        return Launch([*self.wrapper(self.mounted), *argv], self.policy.project, environment, self._spawner)


def _apples_temp() -> list[Path]:
    name = os.confstr(DARWIN_USER_TEMP_DIR) if sys.platform == "darwin" else None
    return [real(Path(name))] if name else []
