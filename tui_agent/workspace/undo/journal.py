"""What a session does to the files, written as it happens. Other instances read it, as does recovery from a kill."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tui_agent.base.changes import Change
from tui_agent.base.files import open_private, write_all

VERSION = 2
FOREVER = 1 << 62
HEARTBEAT = 0.25  # Seconds between signs of life while a command runs. The last one tells when an agent was killed.


@dataclass
class Span:
    """A stretch of time in which a command ran, in nanoseconds by the clock that stamps files."""

    start: int
    end: int = FOREVER
    command: str = ""
    is_job: bool = False  # Nobody was waiting for it, so the user may well have been at work.

    def holds(self, moment: int) -> bool:
        slack = 0 if moment % 1_000_000_000 else 2_000_000_000  # Some disks keep whole seconds.
        return self.start - slack <= moment <= self.end


@dataclass
class Turn:
    """What a journal says of one turn."""

    folder: str
    began_at: int
    spans: dict[int, Span] = field(default_factory=dict)  # By their starts.
    changes: list[tuple[str, Change]] = field(default_factory=list)
    singles: dict[str, str] = field(default_factory=dict)
    looked_at: int = 0
    is_over: bool = False


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open_private(path, os.O_WRONLY | os.O_APPEND)

    def now(self) -> int:
        """Also the sign of life."""
        os.utime(self._file)
        return os.fstat(self._file).st_mtime_ns

    def write(self, kind: str, *facts: object) -> None:
        with contextlib.suppress(OSError):  # A full disk is reported by the snapshot or the session.
            write_all(self._file, f"\n{json.dumps([kind, *facts])}".encode())

    def close(self) -> None:
        os.close(self._file)


def turns_in(path: Path) -> list[Turn]:
    """A span that is still open ends soon after the journal's last sign of life."""
    turns: list[Turn] = []
    try:
        lines, alive_until = path.read_bytes().split(b"\n"), path.stat().st_mtime_ns + int(HEARTBEAT * 1.2e9)
    except OSError:
        return []
    for line in _parsed(lines):
        match line:
            case ["turn", version, folder, began_at] if version == VERSION:
                turns.append(Turn(folder, began_at, looked_at=began_at))
            case ["span", start, end, command, is_job] if turns:
                turns[-1].spans[start] = Span(start, min(end, alive_until), command, is_job)
            case ["change", name, old, new, author] if turns:
                turns[-1].changes.append((name, Change(old, new, author)))
            case ["single", name, version] if turns:
                turns[-1].singles[name] = version
            case ["looked", moment] if turns:
                turns[-1].looked_at = moment
            case ["end"] if turns:
                turns[-1].is_over = True
    return turns


def _parsed(lines: list[bytes]) -> Iterator[Any]:
    for line in lines:
        with contextlib.suppress(ValueError):  # It was torn.
            yield json.loads(line)
