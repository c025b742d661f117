"""The agent's end of the process that starts commands. `keeper.py` is the other."""

import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from tui_agent.base import programs
from tui_agent.workspace.commands import keeper

PATIENCE = 20
# The code comes down a pipe, so the spawner needs no file of ours, which a sandbox may hide or another machine lack.
BOOT = "import marshal, sys; exec(marshal.load(sys.stdin.buffer))"


class Spawner:
    options: tuple[str, ...] = ()

    def __init__(self, wrapper: Sequence[str] = ()) -> None:
        """`wrapper` is a program that runs the words after it somewhere confined."""
        loader: Any = keeper.__spec__.loader
        needed = {name: value for name, value in programs.environment().items() if name in ("PATH", "LD_LIBRARY_PATH")}
        self._channel, theirs = self._open_channel()
        with theirs:
            self._process = subprocess.Popen(
                [*wrapper, os.path.realpath(sys.executable), "-ISc", BOOT, "tui-agent-spawner", *self.options],
                stdin=subprocess.PIPE,
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                cwd="/",
                env=needed,
                start_new_session=True,
            )
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as code:
            code.write(marshal.dumps(loader.get_code(keeper.__name__)))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def new_keeper(self) -> socket.socket:
        """The line to it."""
        return self._ask(keeper.KEEPER)

    def new_socket(self, family: int) -> socket.socket:
        with self._ask(bytes([family])) as line:
            if not (descriptors := socket.recv_fds(line, 1, 1)[1]):
                raise OSError("the sandbox has no such network")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def _ask(self, wanted: bytes) -> socket.socket:
        self._wake()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._channel, [wanted], [theirs.fileno()])
        ours.settimeout(PATIENCE)
        return ours

    def close(self) -> None:
        """The keepers live on."""
        self._channel.close()
        self._wake()
        self._process.wait()

    def _open_channel(self) -> tuple[socket.socket, socket.socket]:
        return socket.socketpair()

    def _wake(self) -> None:
        """A command may have stopped it."""
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGCONT)
