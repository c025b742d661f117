"""What is mounted over single files to hide them, and which sockets need that on a kernel without Landlock."""

import contextlib
import glob
import os
import stat
from pathlib import Path

from tui_agent.workspace.files.disk import fingerprint, read_small
from tui_agent.workspace.secrets import is_settings_file, without_logins


def stand_in_for(secret: Path, folder: Path) -> str:
    """A file that cannot be read, with the secret's size and time. Settings lose only their logins."""
    status = secret.stat()
    path = folder / fingerprint(os.fsencode(f"{secret} {status.st_size} {status.st_mtime_ns} {status.st_mode}"))
    if not path.exists():
        if is_settings_file(secret) or secret == Path.home() / ".npmrc":
            path.write_bytes(without_logins(read_small(secret)))
        else:
            path.touch()
            os.truncate(path, status.st_size)
            os.utime(path, ns=(status.st_mtime_ns, status.st_mtime_ns))
            path.chmod(status.st_mode & stat.S_IXUSR)
    return str(path)


def host_sockets() -> set[Path]:
    """The kernel lists the name that a socket was bound to, which may be relative, or have been changed since."""
    rows = [line.split(None, 7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).split("\n")[1:]]
    names = {f"socket:[{row[6]}]": row[7] for row in rows if len(row) == 8 and not row[7].startswith("@")}
    paths = {Path(name) for name in names.values() if name.startswith("/")}
    if not all(name.startswith("/") for name in names.values()):
        for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
            with contextlib.suppress(OSError, KeyError):
                paths.add(Path(descriptor).parents[1] / "cwd" / names[os.readlink(descriptor)])
    found = set()
    for path in paths:
        with contextlib.suppress(OSError):
            found |= {one.resolve() for one in ([path] if path.exists() else path.parent.iterdir()) if one.is_socket()}
    return found
