"""The sandbox on macOS: Seatbelt. It has no network namespace, so loopback is the host's."""

from tui_agent.workspace.commands.host import Host
from tui_agent.workspace.sandbox.boundary import Sandbox

# A later rule beats an earlier one.
BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|tty|ttys[0-9]+|fd/[0-9]+)$"))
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


class Seatbelt(Sandbox):
    def host(self) -> Host:
        return Host(self.wrapper())

    def wrapper(self) -> list[str]:
        """Paths go in as parameters, so that no name can be read as part of the profile."""
        rules = self.rules
        lines = (RULES[permission].format(f'(subpath (param "P{n}"))') for n, permission in enumerate(rules.values()))
        parameters = [f"-DTEMP={self.temp}", *(f"-DP{n}={path}" for n, path in enumerate(rules))]
        return ["/usr/bin/sandbox-exec", "-p", BASE + "\n".join(lines), *parameters, "--"]
