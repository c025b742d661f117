"""The sandbox on macOS: Seatbelt. It has no network namespace, so loopback is the host's."""

import os
from pathlib import Path

from tui_agent.workspace.commands.keeper import OWN_TERMINAL
from tui_agent.workspace.commands.spawner import Spawner
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.policy import Policy, Zones
from tui_agent.workspace.sandbox.boundary import Sandbox

# A later rule beats an earlier one.
BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|tty|fd/[0-9]+)$") (literal (param "TERMINAL")))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound network-outbound (subpath (param "TEMP")))
"""
RULES = {
    "hidden": "(deny file-read-data file-write* {0})",
    "read": "(allow file-read-data {0}) (deny file-write* {0})",
    "write": "(allow file-read-data file-write* {0})",
}
UNMOVABLE = "(deny file-write-unlink {0})"


class Seatbelt(Sandbox):
    def __init__(self, policy: Policy, state_folder: Path) -> None:
        super().__init__(policy, state_folder)
        self._spawner: Spawner | None = None

    def wrapper(self, zones: Zones) -> list[str]:
        """Paths go in as parameters, so that no name can be read as part of the profile."""
        lines = [RULES[permission].format(f'(subpath (param "P{n}"))') for n, permission in enumerate(zones.values())]
        # A rule goes by path, so what it guards must not be carried off with a folder above it.
        above = sorted({above for path, permission in zones.items() if permission != "write" for above in path.parents})
        lines += [UNMOVABLE.format(f'(literal (param "A{n}"))') for n in range(len(above))]
        parameters = [f"-DTEMP={self.temp}", f"-DTERMINAL={os.fsdecode(OWN_TERMINAL)}"]
        parameters += [
            f"-D{kind}{n}={path}" for kind, paths in (("P", zones), ("A", above)) for n, path in enumerate(paths)
        ]
        return ["/usr/bin/sandbox-exec", "-p", BASE + "\n".join(lines), *parameters, "--"]

    def close(self) -> None:
        if self._spawner:
            self._spawner.close()
        super().close()

    def _confined(self, argv: list[str], environment: dict[str, str]) -> Launch:
        self._spawner = self._spawner if self._spawner and self._spawner.is_alive else Spawner()
        wrapper = self.wrapper(self.all_zones(afresh=False))
        return Launch([*wrapper, *argv], self.policy.project, environment, self._spawner)
