"""The agent's end of the process that starts commands inside the Linux sandbox."""

import contextlib
import marshal
import os
import signal
import socket
import struct
from pathlib import Path

from tui_agent.workspace.commands.leader import Launch, Leader, start_unconfined
from tui_agent.workspace.sandbox.boundary import NoSandbox
from tui_agent.workspace.sandbox.spawner_child import HELLO

PATIENCE = 20
CREDENTIALS = struct.Struct("3i")


class Spawner:
    def __init__(self, argv: list[str]) -> None:
        self._argv = argv
        self._channel, theirs = socket.socketpair()
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        self._channel.settimeout(PATIENCE)
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self._channel)
            with theirs:
                end, path = theirs.fileno(), {"PATH": os.environ.get("PATH", os.defpath)}
                self._wrapper = start_unconfined(Launch(argv, Path("/"), path), end, end)
            on_failure.callback(self.close)
            self._mount_table = Path(f"/proc/{self._next_greeter()}/mountinfo")
            self._first_mounts = self._mount_table.read_bytes()
            on_failure.pop_all()

    def is_as_new(self, argv: list[str]) -> bool:
        """Not once it has ended, or a mount has gone, as one does when the host replaces a file that it hides."""
        try:
            return argv == self._argv and self._mount_table.read_bytes() == self._first_mounts
        except OSError:
            return False

    def start(self, launch: Launch, source: int, sink: int) -> Leader:
        environment = {os.fsencode(name): os.fsencode(value) for name, value in launch.environment.items()}
        request = [os.fsencode(word) for word in launch.argv], os.fsencode(launch.folder), environment
        self._wake()
        socket.send_fds(self._channel, [HELLO], [source, sink])
        self._channel.sendall(marshal.dumps(request))
        return Leader(self._next_greeter())

    def close(self) -> None:
        """What it started lives on."""
        self._channel.close()
        self._wake()
        self._wrapper.wait()

    def _wake(self) -> None:
        """A command may have stopped it."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._wrapper.pid, signal.SIGCONT)

    def _next_greeter(self) -> int:
        said, notes, _, _ = self._channel.recvmsg(4096, socket.CMSG_SPACE(CREDENTIALS.size))
        if said != HELLO:
            complaint = said + b"".join(iter(lambda: self._channel.recv(4096), b""))
            raise NoSandbox(complaint.decode(errors="replace").strip() or "the sandbox has ended")
        return int(CREDENTIALS.unpack(notes[0][2])[0])
