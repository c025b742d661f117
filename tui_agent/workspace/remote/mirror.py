"""Copies the other side's logs here as they grow, so that the screen pages them as it does any other."""

import contextlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tui_agent.base.events import CommandChanged, CommandPrinted, Emit, Event
from tui_agent.base.files import open_private
from tui_agent.base.messages import Run
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.output import REDRAW_REACH
from tui_agent.workspace.remote.codec import Malformed
from tui_agent.workspace.remote.peer import Offer, Peer

PIECE, WINDOW = 1 << 17, 1 << 19  # Bytes. No answer, and so no Esc, waits behind more than a window of output.
SUFFIXES = (".log", ".drawn")


@dataclass
class Tail:
    log: Path
    emit: Emit
    printed: CommandPrinted
    sent: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SUFFIXES, 0))


class Sender:
    def __init__(self, peer: Peer) -> None:
        self._peer, self._room = peer, WINDOW
        self._behind: dict[Path, Tail] = {}
        peer.offers["received"] = Offer(self._received, (int,))

    def following(self, emit: Emit) -> Emit:
        """For the events of one command. Its output goes ahead of each, as far as there is room."""
        tail: Tail | None = None

        def follow(event: Event) -> None:
            nonlocal tail
            if isinstance(event, CommandChanged) and not tail:
                tail = Tail(Path(event.run.log), emit, CommandPrinted(event.run.number, event.call_id))
            elif tail:
                tail.sent[".drawn"] = (
                    max(0, tail.sent[".drawn"] - REDRAW_REACH) if self._room > 0 else tail.sent[".drawn"]
                )
                self._behind[tail.log] = tail
                self.send_some()
            emit(event)

        return follow

    def send_some(self) -> list[Tail]:
        """The newest command first. Returns those of which it sent any."""
        moved = []
        for tail in reversed(list(self._behind.values())):
            room = self._room
            if all([self._send(tail, suffix) for suffix in reversed(SUFFIXES)]):  # noqa: C419
                del self._behind[tail.log]
            moved += [tail] * (self._room < room)
        return moved

    def _send(self, tail: Tail, suffix: str) -> bool:
        """True once all of that file is sent."""
        with contextlib.suppress(OSError), tail.log.with_suffix(suffix).open("rb", buffering=0) as file:
            while self._room > 0 and (data := os.pread(file.fileno(), PIECE, tail.sent[suffix])):
                self._peer.tell("log", tail.log.parent.name, tail.printed.number, suffix, tail.sent[suffix], data)
                tail.sent[suffix], self._room = tail.sent[suffix] + len(data), self._room - len(data)
            return tail.sent[suffix] >= file.seek(0, os.SEEK_END)
        return True

    def _received(self, size: int) -> None:
        self._room += size
        for tail in self.send_some():
            tail.emit(tail.printed)


class Receiver:
    """The other side names a log only by a session that is open and a number."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}
        self._unpruned = self._unreported = 0

    def offer_to(self, peer: Peer) -> None:
        self._unreported = 0

        def write(session: str, number: int, suffix: str, offset: int, data: bytes) -> None:
            if suffix not in SUFFIXES or not 0 <= offset <= logs.COMMAND_CAP + PIECE:
                raise Malformed("a log that no command could have written")
            if folder := self.folders.get(session):
                with contextlib.suppress(OSError):
                    self._write(folder / f"{number}{suffix}", offset, data)
            self._unreported += len(data)
            if self._unreported >= PIECE:
                peer.tell("received", self._unreported, is_urgent=True)
                self._unreported = 0

        peer.offers["log"] = Offer(write, (str, int, str, int, bytes))

    def _write(self, path: Path, offset: int, data: bytes) -> None:
        with os.fdopen(open_private(path, os.O_WRONLY), "wb") as file:
            file.seek(min(offset, file.seek(0, os.SEEK_END)))
            file.write(data)
            file.truncate()
        self._unpruned += len(data)
        if self._unpruned > logs.PRUNE_EVERY:
            self._unpruned = 0
            logs.prune(path.parents[1], in_use=())


def with_local_logs(value: Any, folder: Path) -> Any:
    """The screen reads whatever file a run names, so none may keep the path that it came with."""
    if not isinstance(run := getattr(value, "run", None), Run):
        return replace(value, inner=()) if hasattr(value, "inner") else value
    local = replace(run, log=str(folder / f"{run.number}.log"), far_log=run.log)
    return replace(with_local_logs(replace(value, run=None), folder), run=local)
