"""A program on a pseudo-terminal of its own, and the line to its keeper."""

import asyncio
import contextlib
import fcntl
import marshal
import os
import signal
import socket
import struct
import termios
from collections.abc import Callable, Mapping
from pathlib import Path

from tui_agent.base.data import data
from tui_agent.base.pacing import PAUSE, Pacer
from tui_agent.base.terminal import USUAL_SIZE, Size
from tui_agent.workspace.commands.keeper import ALL_GONE, ATTENTION, EXITED, TERMINAL, UNREAD, Attention
from tui_agent.workspace.commands.spawner import Spawner

BATCH = 1 << 15  # Bytes to read before the event loop gets a turn.
SIP, SIPS_A_PIECE = 512, 8
KERNEL_BUFFER = 1 << 18  # More than a terminal can hold unread.


@data
class Launch:
    argv: list[str]  # The first is a whole path.
    folder: Path
    environment: Mapping[str, str]
    spawner: Spawner


class Terminal:
    def __init__(self, launch: Launch, on_output: Callable[[bytes], None], users_size: Size | None = None) -> None:
        self.pace: float | None = None  # The most bytes to read in a second.
        self._on_output = on_output
        self._loop = asyncio.get_running_loop()
        self.exit_code: asyncio.Future[int] = self._loop.create_future()
        self.all_gone: asyncio.Future[None] = self._loop.create_future()  # The program and whatever it started.
        self._attention: asyncio.Future[int] = self._loop.create_future()
        self._master: int | None = None
        self._typed = bytearray()
        self.unread = bytearray()  # What the user's own command left of their typing.
        self._resume: asyncio.TimerHandle | None = None
        environment = {os.fsencode(name): os.fsencode(value) for name, value in launch.environment.items()}
        argv, size = [os.fsencode(word) for word in launch.argv], _packed(users_size or USUAL_SIZE)
        request = marshal.dumps((argv, os.fsencode(launch.folder), environment, size, bool(users_size)))
        self._line = launch.spawner.new_keeper()
        try:
            self._line.sendall(len(request).to_bytes(4, "big") + request)
        except OSError:
            self._line.close()
            raise
        self._loop.add_reader(self._line, self._hear)

    def reads_keys(self) -> bool:
        """One at a time, and not whole lines."""
        return not self._has_mode(termios.ICANON)

    def echoes(self) -> bool:
        return self._has_mode(termios.ECHO)

    def owes_returns(self) -> bool:
        """Whether the program counts on a carriage return before each newline, which the keeper has turned off."""
        if self._master is None:
            return False
        inputs, outputs, *_ = termios.tcgetattr(self._master)
        return bool(inputs & termios.PARMRK and outputs & termios.ONLCR)

    @property
    def is_behind(self) -> bool:
        """Whether it has not yet taken all that was typed."""
        return bool(self._typed)

    async def attention(self) -> int:
        """One that is held up in a write looks to the keeper like one that reads."""
        self._attention = self._loop.create_future()
        with contextlib.suppress(OSError):
            self._line.send(b"?")
        await asyncio.wait([self._attention], timeout=1)
        return self._attention.result() if self._attention.done() and not self._has_output() else Attention.BUSY

    def resize(self, size: Size) -> None:
        if self._master is not None:
            fcntl.ioctl(self._master, termios.TIOCSWINSZ, _packed(size))

    def type(self, keys: bytes = b"") -> None:
        self._typed += keys
        if self._master is None:
            return
        try:
            del self._typed[: os.write(self._master, self._typed)]
        except BlockingIOError:
            pass
        except OSError:  # Its other end has closed.
            self._typed.clear()
        if self._typed:
            self._loop.add_writer(self._master, self.type)
        else:
            self._loop.remove_writer(self._master)

    def end_all(self) -> None:
        """Has the keeper end every process. Await `all_gone` to see that done."""
        with contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._loop.remove_reader(self._line)
        self._line.close()
        if self._resume:
            self._resume.cancel()
        if self._master is not None:
            self._drain()
            self._loop.remove_reader(self._master)
            self._loop.remove_writer(self._master)
            os.close(self._master)
            self._master = None

    def _has_output(self) -> bool:
        return self._master is not None and any(fcntl.ioctl(self._master, termios.FIONREAD, bytes(4)))

    def _has_mode(self, flag: int) -> bool:
        return self._master is None or bool(termios.tcgetattr(self._master)[3] & flag)

    def _hear(self) -> None:
        try:
            said, descriptors, _, _ = socket.recv_fds(self._line, 64, 1)
        except ConnectionError:
            said = b""
        if not said:  # The keeper has ended them all, or was killed.
            self._loop.remove_reader(self._line)
            said = EXITED + bytes([128 + signal.SIGKILL]) + ALL_GONE + b"\0"
        for at in range(0, len(said), 2):
            kind, value = said[at : at + 1], said[at + 1]
            if kind == TERMINAL:
                self._take_terminal(descriptors[0])
            elif kind == UNREAD:
                self.unread.append(value)
            elif kind == EXITED and not self.exit_code.done():
                self._drain()
                self.exit_code.set_result(value)
            elif kind == ALL_GONE and not self.all_gone.done():
                self.all_gone.set_result(None)
            if kind != TERMINAL and not self._attention.done():
                self._attention.set_result(value if kind == ATTENTION else Attention.BUSY)

    def _take_terminal(self, master: int) -> None:
        self._master = master
        os.set_inheritable(master, False)
        os.set_blocking(master, False)
        self._loop.add_reader(master, self._read_batch, master)
        if self._typed:
            self.type()

    def _read_batch(self, master: int) -> None:
        pacer = Pacer()  # Between quick batches, the loop's own turns are enough for a key.
        size = self._drain(BATCH)
        if pause := size / self.pace if self.pace else PAUSE * pacer.is_due():
            self._loop.remove_reader(master)
            self._resume = self._loop.call_later(pause, self._loop.add_reader, master, self._read_batch, master)

    def _drain(self, most: int = KERNEL_BUFFER) -> int:
        size = 0
        while size < most and self._master is not None and (piece := _read(self._master)):
            self._on_output(piece)
            size += len(piece)
        return size


def _packed(size: Size) -> bytes:
    return struct.pack("4H", size.rows, size.columns, 0, 0)


def _read(master: int) -> bytes:
    """The kernel holds 4 kB, and refills it some time after a read. Small reads keep refills under way."""
    sips: list[bytes] = []
    with contextlib.suppress(OSError):
        while len(sips) < SIPS_A_PIECE and (sip := os.read(master, SIP)):
            sips.append(sip)
    return b"".join(sips)
