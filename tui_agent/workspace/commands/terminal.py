"""A process on a pseudo-terminal of its own."""

import asyncio
import contextlib
import os
import signal
import socket
import termios
from collections.abc import Callable
from dataclasses import replace

from tui_agent.base.pacing import PAUSE, Pacer
from tui_agent.workspace.commands.host import Host, Launch
from tui_agent.workspace.commands.output import COLUMNS, ROWS

BATCH = 1 << 15  # Bytes to read before the event loop gets a turn.
SIP, SIPS_A_PIECE = 512, 8
KERNEL_BUFFER = 1 << 18  # More than a terminal can hold unread.

# The kernel hangs up on a session when its leader exits, which would kill `server &`. So this small script leads
# the session: it takes the terminal, runs the command, reports the exit code on a socket, and stays until that
# socket closes. If the agent dies, the socket closes too, and takes the jobs with it.
KEEPER = """
exec 3<&0 0<>"$1" 2>/dev/null; shift
trap : INT QUIT TERM
(exec "$@" 2>&1 3<&-)
echo $? >&3
read -r _ <&3
kill -KILL 0
"""


class Terminal:
    def __init__(self, launch: Launch, host: Host, *, echo: bool, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self._loop = asyncio.get_running_loop()
        self.exit_code: asyncio.Future[int] = self._loop.create_future()
        self._typed = bytearray()
        self._resume: asyncio.TimerHandle | None = None
        self._master, self._slave, name = host.open_terminal()
        self.identity = os.fstat(self._slave)  # A sandbox numbers its terminals afresh, so a name would be ambiguous.
        self._configure(echo)
        self._lifeline, theirs = socket.socketpair()
        kept = replace(launch, argv=["/bin/sh", "-c", KEEPER, "sh", name, *launch.argv])
        try:
            self._keeper = host.start(kept, theirs.fileno(), self._slave)
        except BaseException:
            self._close_descriptors()
            raise
        finally:
            theirs.close()
        self.leader = self._keeper.pid
        self._loop.add_reader(self._master, self._read_batch)
        self._loop.add_reader(self._lifeline, self._read_exit_code)

    @property
    def reads_lines(self) -> bool:
        return bool(termios.tcgetattr(self._slave)[3] & termios.ICANON)

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def type(self, keys: bytes = b"") -> None:
        self._typed += keys
        with contextlib.suppress(BlockingIOError):
            del self._typed[: os.write(self._master, self._typed)]
        if self._typed:
            self._loop.add_writer(self._master, self.type)
        else:
            self._loop.remove_writer(self._master)

    def stop_reading(self) -> None:
        self._drain()
        if self._resume:
            self._resume.cancel()
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        self._loop.remove_reader(self._lifeline)

    def close(self) -> None:
        self._keeper.kill()
        self._close_descriptors()  # First, because on macOS an exit waits for the terminal to drain.
        self._keeper.wait()

    def _configure(self, echo: bool) -> None:
        os.set_blocking(self._master, False)
        termios.tcsetwinsize(self._slave, (ROWS, COLUMNS))
        modes = termios.tcgetattr(self._slave)
        modes[1] &= ~termios.OPOST  # Leaves newlines alone, and moves short lines five times faster.
        modes[6][termios.VSUSP] = bytes([os.fpathconf(self._slave, "PC_VDISABLE")])  # No shell could resume it.
        if not echo:
            modes[3] &= ~termios.ECHO
        termios.tcsetattr(self._slave, termios.TCSANOW, modes)

    def _read_batch(self) -> None:
        pacer = Pacer()  # Between quick batches, the loop's own turns are enough for a key.
        self._drain(BATCH)
        if pacer.is_due():
            self._loop.remove_reader(self._master)
            self._resume = self._loop.call_later(PAUSE, self._loop.add_reader, self._master, self._read_batch)

    def _drain(self, most: int = KERNEL_BUFFER) -> None:
        while most > 0 and (piece := self._read()):
            self._on_output(piece)
            most -= len(piece)

    def _read(self) -> bytes:
        """The kernel holds 4 kB, and refills it some time after a read. Small reads keep refills under way."""
        sips: list[bytes] = []
        with contextlib.suppress(OSError):
            while len(sips) < SIPS_A_PIECE and (sip := os.read(self._master, SIP)):
                sips.append(sip)
        return b"".join(sips)

    def _read_exit_code(self) -> None:
        self._loop.remove_reader(self._lifeline)
        self._drain()
        report = self._lifeline.recv(16)
        self.exit_code.set_result(int(report) if report else 128 + signal.SIGKILL)

    def _close_descriptors(self) -> None:
        os.close(self._master)
        os.close(self._slave)
        self._lifeline.close()
