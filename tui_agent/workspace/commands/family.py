"""Finds and ends every process that a command started, however it detached itself."""

import asyncio
import contextlib
import os
import signal
import time
from pathlib import Path

import psutil

MARKER = "TUI_AGENT_COMMAND"
GRACE_SECONDS = 0.5
JUST_FORKED = 500  # A process whose id is this close above the leader's may be younger than it.


class Family:
    """The processes that have a command's session, marker variable or terminal, and their descendants."""

    def __init__(self) -> None:
        self.marker = os.urandom(8).hex()
        self._leader = -1
        self._terminal: os.stat_result | None = None
        self._older: set[int] = set()

    def born(self, leader: int, terminal: os.stat_result) -> None:
        """Notes which processes were there before, as reading every one's environment each time would be slow."""
        self._leader, self._terminal = leader, terminal
        self._older = {pid for pid in psutil.pids() if not leader < pid < leader + JUST_FORKED}

    def members(self) -> list[psutil.Process]:
        """The live ones, without the session's leader."""
        found = []
        for pid in psutil.pids():
            try:
                in_session = os.getsid(pid) == self._leader
                if pid == self._leader or (pid in self._older and not in_session):
                    continue
                process = psutil.Process(pid)
                is_ours = in_session or process.environ().get(MARKER) == self.marker
                is_ours = is_ours or self._is_terminal(Path(f"/proc/{pid}/fd/2"))
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
            except (OSError, psutil.Error):  # It has just ended, or is another user's.
                continue
        return found

    async def end(self) -> None:
        """Asks with TERM, then insists with KILL."""
        doomed = self._with_descendants()
        _send(doomed, signal.SIGTERM, signal.SIGCONT)
        try:
            deadline = time.monotonic() + GRACE_SECONDS
            while self.members() and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
        finally:
            _send(doomed, signal.SIGKILL)
            for _ in range(100):  # More can be forked while we kill.
                if not (late := self._with_descendants() - doomed):
                    break
                _send(late, signal.SIGKILL)
                doomed |= late

    def includes(self, programs: tuple[str, ...]) -> bool:
        with contextlib.suppress(psutil.Error):
            return any(process.name() in programs for process in self.members())
        return False

    def is_reading(self) -> bool:
        """Whether one of them is blocked in a read of the terminal. Only Linux tells."""
        for process in self.members():
            with contextlib.suppress(OSError, ValueError, IndexError):
                facts = Path(f"/proc/{process.pid}")
                descriptor = int((facts / "syscall").read_text().split()[1], 16)
                is_blocked = (facts / "wchan").read_text() in ("wait_woken", "n_tty_read")
                source = facts / f"fd/{descriptor}"
                if is_blocked and (self._is_terminal(source) or str(source.readlink()) == "/dev/tty"):
                    return True
        return False

    def _is_terminal(self, descriptor: Path) -> bool:
        return self._terminal is not None and os.path.samestat(descriptor.stat(), self._terminal)

    def _with_descendants(self) -> set[psutil.Process]:
        found: set[psutil.Process] = set()
        for process in self.members():
            if process not in found:
                with contextlib.suppress(psutil.Error):
                    found.update([process, *process.children(recursive=True)])
        return found


def _send(processes: set[psutil.Process], *signals: signal.Signals) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            for number in signals:
                process.send_signal(number)
