"""Accepts connections, and passes bytes between two of them."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import NamedTuple

PIECE = 1 << 18


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class Listener:
    def __init__(self, bound: socket.socket, serve: Callable[[Connection], Awaitable[None]]) -> None:
        self._socket, self._serve = bound, serve
        self._tasks: set[asyncio.Task[None]] = set()
        self.port: int = bound.getsockname()[1]
        bound.listen(256)
        bound.setblocking(False)
        asyncio.get_running_loop().add_reader(bound, self._accept)

    def close(self) -> None:
        """Ends its connections too."""
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        for task in self._tasks:
            task.cancel()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            self._tasks.add(task := asyncio.create_task(self._handle(self._socket.accept()[0])))
            task.add_done_callback(self._tasks.discard)

    async def _handle(self, accepted: socket.socket) -> None:
        client = Connection(*await asyncio.open_connection(sock=accepted, limit=PIECE))
        try:
            await self._serve(client)
        except (OSError, EOFError, asyncio.LimitOverrunError):
            with contextlib.suppress(OSError):  # A reset, so that the client does not take it for an empty answer.
                accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        finally:
            client.writer.close()


def bound_to(port: int, new: socket.socket) -> socket.socket:
    try:
        new.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        new.bind(("::1" if new.family == socket.AF_INET6 else "127.0.0.1", port))
    except OSError:
        new.close()
        raise
    return new


async def dial(
    addresses: list[str], port: int, new_socket: Callable[[int], socket.socket] = socket.socket
) -> Connection:
    """The first of these numeric addresses that answers."""
    failure: Exception = OSError("it has no address")
    for address in addresses:
        with contextlib.ExitStack() as cleanup:
            try:
                line = cleanup.enter_context(new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
                line.setblocking(False)
                patience = 30 if address == addresses[-1] else 4
                await asyncio.wait_for(asyncio.get_running_loop().sock_connect(line, (address, port)), patience)
            except (OSError, asyncio.TimeoutError) as error:  # noqa: UP041
                failure = error
                continue
            cleanup.pop_all()
            return Connection(*await asyncio.open_connection(sock=line, limit=PIECE))
    raise OSError(getattr(failure, "errno", None), str(failure) or "it did not answer")


async def pour(source: Connection, sink: Connection, size: float = float("inf")) -> None:
    while size and (data := await source.reader.read(int(min(size, PIECE)))):
        size -= len(data)
        sink.writer.write(data)
        await sink.writer.drain()


async def join(client: Connection, server: Connection) -> None:
    """Until both have finished, or either breaks."""

    async def one_way(source: Connection, sink: Connection) -> None:
        await pour(source, sink)
        if not sink.writer.can_write_eof():
            raise EOFError
        sink.writer.write_eof()

    ways = [asyncio.ensure_future(one_way(*ends)) for ends in ((client, server), (server, client))]
    try:
        await asyncio.gather(*ways)
    finally:
        for way in ways:
            way.cancel()
        server.writer.close()
