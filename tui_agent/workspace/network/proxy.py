"""An HTTP proxy, for one connection from a command."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from tui_agent.base.errors import reason
from tui_agent.base.grants import Host
from tui_agent.workspace.network.route import Refused, Route
from tui_agent.workspace.network.streams import Connection, join, pour

TUNNEL = re.compile(r"CONNECT (?P<host>\S+:\d+) HTTP/1\.[01]")
PLAIN = re.compile(
    r"(?P<method>[A-Z]+) (?i:http)://(?:[^\s/@]*@)?(?P<host>[^\s/?#@]+)(?P<path>[/?]\S*)? (?P<version>HTTP/1\.[01])"
)
HEADER = re.compile(r"([\w-]+):[ \t]*([^\r\n]*)")
OURS_TO_SET = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")


async def serve(client: Connection, route_to: Callable[[Host], Awaitable[Route]]) -> None:
    """`route_to` may wait for the user, and raises `Refused`."""
    line, *fields = (await client.reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    request = TUNNEL.fullmatch(line) or PLAIN.fullmatch(line)
    headers = [(found[1], found[2].strip()) for field in fields if (found := HEADER.fullmatch(field))]
    lengths = [value.lower() for name, value in headers if name.lower() in ("content-length", "transfer-encoding")]
    is_sound = len(headers) == len(fields) and re.fullmatch(r"([0-9]{1,18}|chunked)?", " ".join(lengths))
    if not request or not is_sound or not (host := Host.parse(request["host"])):
        return _answer(client, "400 This is not a request for a proxy")
    is_tunnel = request.re is TUNNEL
    try:
        route = await route_to(host._replace(port=host.port or 80))
        server = await route.open(is_tunnel)
    except Refused as refusal:
        return _answer(client, f"403 {refusal}")
    except (OSError, EOFError) as error:
        return _answer(client, f"502 Cannot reach {host}: {reason(error)}")
    if is_tunnel:
        client.writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        return await join(client, server)
    target = f"http://{host}" * route.wants_whole_url + "/" + (request["path"] or "").removeprefix("/")
    kept = [f"{name}: {value}" for name, value in headers if name.lower() not in OURS_TO_SET]
    head = [f"{request['method']} {target} {request['version']}", f"Host: {host}", "Connection: close", *kept]
    server.writer.write("\r\n".join([*head, *route.login * route.wants_whole_url, "", ""]).encode("latin-1"))
    sending = asyncio.ensure_future(_send_body(client, server, "".join(lengths)))
    try:
        return await pour(server, client)
    finally:
        sending.cancel()
        server.writer.close()


async def _send_body(client: Connection, server: Connection, length: str) -> None:
    """And no more, because a second request on this connection could be for another host."""
    try:
        if length != "chunked":
            return await pour(client, server, int(length or 0))
        size = None
        while size != 0:
            size = abs(int((await client.reader.readline()).partition(b";")[0], 16))
            server.writer.write(b"%x\r\n" % size)
            await pour(client, server, size)
            await client.reader.readline()
            server.writer.write(b"\r\n")
    except (OSError, ValueError):
        server.writer.close()


def _answer(client: Connection, status: str) -> None:
    """Programs print the status line, and few of them the body."""
    line = " ".join(status.split()).encode("ascii", "replace")
    head = b"HTTP/1.1 %b\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % (line, len(line) - 3)
    client.writer.write(head + line[4:] + b"\n")
