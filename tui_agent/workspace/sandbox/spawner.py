"""The agent's end of the process that starts commands inside the Linux sandbox."""

import contextlib
import marshal
import os
import signal
import socket
from array import array
from pathlib import Path

from tui_agent.workspace.commands.host import Host, Launch, Leader
from tui_agent.workspace.sandbox.boundary import NoSandbox
from tui_agent.workspace.sandbox.spawner_child import HELLO, OPEN_TERMINAL, START

PATIENCE = 20
ROOM_FOR_NOTES = 128


class Spawner(Host):
    def __init__(self, argv: list[str]) -> None:
        self._argv = argv
        self._owes_answer = False
        self._channel, theirs = socket.socketpair()
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        self._channel.settimeout(PATIENCE)
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self._channel)
            with theirs:
                needed = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
                self._outermost = Host().start(Launch(argv, Path("/"), needed), theirs.fileno(), theirs.fileno())
            on_failure.callback(self.close)
            self._mount_table = Path(f"/proc/{self._answer()[0]}/mountinfo")
            self._first_mounts = self._mount_table.read_bytes()
            on_failure.pop_all()

    def is_as_new(self, argv: list[str]) -> bool:
        """Not once it has ended, or a mount has gone, as one does when the host replaces a file that it hides."""
        try:
            return argv == self._argv and not self._owes_answer and self._mount_table.read_bytes() == self._first_mounts
        except OSError:
            return False

    def open_terminal(self) -> tuple[int, int, str]:
        self._ask(OPEN_TERMINAL)
        master, slave = self._answer()[1]
        return master, slave, os.readlink(f"/proc/self/fd/{slave}")

    def start(self, launch: Launch, source: int, sink: int) -> Leader:
        environment = {os.fsencode(name): os.fsencode(value) for name, value in launch.environment.items()}
        request = [os.fsencode(word) for word in launch.argv], os.fsencode(launch.folder), environment
        self._ask(START, source, sink)
        self._channel.sendall(marshal.dumps(request))
        return Leader(self._answer()[0])

    def close(self) -> None:
        """What it started lives on."""
        self._channel.close()
        self._wake()
        self._outermost.wait()

    def _wake(self) -> None:
        """A command may have stopped it."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._outermost.pid, signal.SIGCONT)

    def _ask(self, request: bytes, *descriptors: int) -> None:
        self._wake()
        self._owes_answer = True
        socket.send_fds(self._channel, [request], descriptors)

    def _answer(self) -> tuple[int, list[int]]:
        """The id of the process that answered, and the descriptors that it sent."""
        said, notes, _, _ = self._channel.recvmsg(4096, ROOM_FOR_NOTES, socket.MSG_CMSG_CLOEXEC)
        if said != HELLO:
            complaint = said + b"".join(iter(lambda: self._channel.recv(4096), b""))
            raise NoSandbox(complaint.decode(errors="replace").strip() or "the sandbox has ended")
        self._owes_answer = False
        numbers = {kind: list(array("i", data)) for _, kind, data in notes}
        return numbers[socket.SCM_CREDENTIALS][0], numbers.get(socket.SCM_RIGHTS, [])
