"""Where commands get their terminals and processes: this machine as it is, or the inside of a sandbox."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    folder: Path
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Leader:
    """A process at the head of a session of its own."""

    pid: int
    child: subprocess.Popen[bytes] | None = None  # None where its parent is in a sandbox, and is the one to reap it.

    def kill(self) -> None:
        if self.child:
            self.child.kill()

    def wait(self) -> None:
        if self.child:
            self.child.wait()


class Host:
    def __init__(self, wrapper: Sequence[str] = ()) -> None:
        self._wrapper = wrapper

    def open_terminal(self) -> tuple[int, int, str]:
        """Its two ends, and the name by which a process here knows it."""
        master, slave = os.openpty()
        return master, slave, os.ttyname(slave)

    def start(self, launch: Launch, source: int, sink: int) -> Leader:
        """It reads from the descriptor `source`, and writes everything to `sink`."""
        child = subprocess.Popen(
            [*self._wrapper, *launch.argv],
            stdin=source,
            stdout=sink,
            stderr=sink,
            cwd=launch.folder,
            env=launch.environment,
            start_new_session=True,
        )
        return Leader(child.pid, child)
