"""The other side: a `Machine` and its workspaces, for as long as the connection lasts."""

import asyncio
import contextlib
import inspect
import os
import signal
import time
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tui_agent.base.events import Decision, Emit
from tui_agent.base.project import Project, Tenancy
from tui_agent.workspace.machine import Machine
from tui_agent.workspace.remote.codec import decode, hints_of
from tui_agent.workspace.remote.mirror import Sender
from tui_agent.workspace.remote.peer import LONGEST_LINE, Offer, Peer
from tui_agent.workspace.workspace import Workspace

LONGEST_SILENCE = 120  # Seconds. The agent says something every few.
FOLDERS = {"STATE": ".local/state", "CACHE": ".cache", "DATA": ".local/share", "CONFIG": ".config"}


class Server:
    def __init__(self, peer: Peer) -> None:
        self._peer, self._machine, self._logs = peer, Machine(), Sender(peer)
        self._workspaces: dict[str, Workspace] = {}
        peer.offers |= {
            "ping": Offer(lambda: peer.tell("pong"), ()),
            "take_over": Offer(_end_predecessor, (int, str)),
            "settle": Offer(self._machine.settle, (str, str | None)),
            "leave": Offer(self._machine.leave, ()),
            "open": Offer(self._open, (str, Tenancy)),
            "use": Offer(self._use, None),
        }

    async def close(self) -> None:
        await asyncio.gather(*(one.close() for one in self._workspaces.values()), return_exceptions=True)

    async def _open(self, name: str, tenancy: Tenancy) -> tuple[Project, int]:
        state, cache, *_ = private = tuple(
            str(Path(os.getenv(f"XDG_{kind}_HOME") or Path.home() / usual, "tui-agent"))
            for kind, usual in FOLDERS.items()
        )
        tenancy = replace(tenancy, state_folder=state, cache_folder=cache, private=private)
        self._workspaces[name] = Workspace(tenancy, partial(self._peer.tell, name))
        return self._workspaces[name].project, os.getpid()

    def _use(self, name: str, method: str, given: dict[str, Any]) -> Any:
        workspace = self._workspaces.pop(name) if method == "close" else self._workspaces[name]
        hints = hints_of(getattr(Workspace, method))
        arguments = {
            key: self._callback(key, value) if key in ("emit", "report", "ask") else decode(value, hints[key])
            for key, value in given.items()
        }
        work = getattr(workspace, method)(**arguments)
        return self._after_logs(work) if inspect.isawaitable(work) else None

    async def _after_logs(self, work: Any) -> Any:
        try:
            return await work
        finally:
            self._logs.send_some()

    def _callback(self, role: str, name: str) -> Callable[[Any], Any] | None:
        """The agent keeps its end of it for as long as anything here might call it."""
        peer, loop = self._peer, asyncio.get_running_loop()

        def callback(value: Any) -> Any:
            return peer.call(name, [value], Decision) if role == "ask" else peer.tell(name, value)

        weakref.finalize(callback, loop.call_soon_threadsafe, peer.tell, "forget", name).atexit = False
        emit: Emit = callback
        return None if not name else self._logs.following(emit) if role == "emit" else callback


async def _end_predecessor(pid: int, token: str) -> None:
    """After a drop, the last server may not have noticed yet, and its commands would run on."""
    for _ in range(100):
        try:
            if token.encode() not in Path(f"/proc/{pid}/cmdline").read_bytes():
                return
            os.kill(pid, signal.SIGTERM)
        except OSError:
            return
        await asyncio.sleep(0.05)


async def serve() -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(LONGEST_LINE)
    source, sink = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    for standard in range(3):  # So that no stray print breaks the protocol, or blocks on a connection that has gone.
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
    writer, _ = await loop.connect_write_pipe(asyncio.BaseProtocol, sink)
    server = Server(peer := Peer(reader, writer.write))
    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, reader.feed_eof)
    listening = asyncio.create_task(peer.listen())
    with contextlib.suppress(Exception):
        while not (await asyncio.wait([listening], timeout=LONGEST_SILENCE / 4))[0]:
            if time.monotonic() - peer.heard_at > LONGEST_SILENCE:
                reader.feed_eof()
    await server.close()
