"""Starts a process at the head of a session of its own. A sandbox has its own way to do the same."""

import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    folder: Path
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Leader:
    pid: int
    child: subprocess.Popen[bytes] | None = None  # None where another process is its parent.

    def kill(self) -> None:
        if self.child:
            self.child.kill()

    def wait(self) -> None:
        if self.child:
            self.child.wait()


Start = Callable[[Launch, int, int], Leader]  # The numbers are descriptors, for its input and for all its output.


def start_unconfined(launch: Launch, source: int, sink: int) -> Leader:
    child = subprocess.Popen(
        launch.argv,
        stdin=source,
        stdout=sink,
        stderr=sink,
        cwd=launch.folder,
        env=launch.environment,
        start_new_session=True,
    )
    return Leader(child.pid, child)
