"""Which TCP ports are being listened on, and whether a command does nothing but that. Every call here blocks."""

import contextlib
import glob
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LISTENER = re.compile(r"^ *\d+: \w+:(\w+) \S+ 0A (?:\S+ +){5}(\d+)", re.MULTILINE)
MARKER = "TUI_AGENT_JOB"  # In the environment of each command, and so of what it starts.


class Activity(NamedTuple):
    ports: frozenset[int]
    seconds: float  # Of the processor.


def listeners(process: str = "self") -> dict[str, int]:
    """In that process's network: each port, by what a descriptor of its socket links to."""
    tables = "".join(_read(f"/proc/{process}/net/{name}").decode() for name in ("tcp", "tcp6"))
    return {f"socket:[{inode}]": int(port, 16) for port, inode in LISTENER.findall(tables)}


def activity_of(job: str) -> Activity:
    marker = f"{MARKER}={job}"
    return _by_proc(marker) if sys.platform == "linux" else _by_ps(marker)


def _by_proc(marker: str) -> Activity:
    rows = {pid: _read(f"/proc/{pid}/stat").rpartition(b")")[2].split() for pid in os.listdir("/proc") if pid.isdigit()}
    family = {pid for pid in rows if marker.encode() in _read(f"/proc/{pid}/environ").split(b"\0")}
    # One that sets its own title has wiped its environment, but is still in the command's session.
    sessions = {rows[pid][3] for pid in family if rows[pid]}
    family = {pid for pid, row in rows.items() if row and row[3] in sessions}
    known, ports = listeners(min(family)) if family else {}, set()
    for descriptor in (one for pid in family if known for one in glob.glob(f"/proc/{pid}/fd/*")):
        with contextlib.suppress(OSError, KeyError):
            ports.add(known[os.readlink(descriptor)])
    ticks = sum(int(ticks) for pid in family for ticks in rows[pid][11:15])
    return Activity(frozenset(ports), ticks / os.sysconf("SC_CLK_TCK"))


def _by_ps(marker: str) -> Activity:
    rows = [row.split() for row in _output("/bin/ps", "axeww", "-o", "pid=,time=,command=").splitlines()]
    times = {row[0]: row[1].split(":") for row in rows if marker in row}
    sockets = _output("/usr/sbin/lsof", "-nPaFn", "-iTCP", "-sTCP:LISTEN", "-p", ",".join(times)) if times else ""
    ports = frozenset(map(int, re.findall(r"^n.*:(\d+)$", sockets, re.MULTILINE)))
    return Activity(ports, sum(60 * float(clock[-2]) + float(clock[-1]) for clock in times.values()))


def _output(*argv: str) -> str:
    with contextlib.suppress(OSError):
        return subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL, env={}).stdout.decode(
            errors="replace"
        )
    return ""


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError):
        return Path(path).read_bytes()
    return b""
