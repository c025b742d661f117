"""The way to a host that has been allowed: straight there, or through the user's own proxy."""

import asyncio
import base64
import ipaddress
import os
import socket
from urllib.parse import SplitResult, unquote, urlsplit

from tui_agent.base.data import data
from tui_agent.base.grants import Host
from tui_agent.workspace.network.streams import PIECE, Connection, dial

PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Refused(Exception):
    pass


@data
class Route:
    host: Host
    addresses: list[str]  # Those that were checked. A second look-up could give others.
    proxy: SplitResult | None

    @staticmethod
    async def find(host: Host, allowed: list[Host]) -> "Route":
        """Anyone can point a name at a private address, so that takes a rule for the address itself."""
        proxy = _users_proxy(host)
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            if not proxy:  # Behind a proxy, it is usual that only that can look names up.
                raise OSError(f"its name cannot be resolved ({error})") from None
            return Route(host, [], proxy)
        places = [Host(address, host.port) for address in dict.fromkeys(str(one[4][0]) for one in found)]
        usable = [one.name for one in places if _is_public(one.name) or any(rule.covers(one) for rule in allowed)]
        if not usable or (proxy and len(usable) < len(places)):
            private = next(one for one in places if one.name not in usable)
            raise Refused(f"{host.name} is the private address {private.name}, which needs the rule net:{private}")
        return Route(host, usable, proxy)

    @property
    def wants_whole_url(self) -> bool:
        return bool(self.proxy and self.proxy.scheme.startswith("http"))

    @property
    def login(self) -> list[str]:
        """As header lines."""
        if not self.proxy or not self.proxy.username:
            return []
        return [f"Proxy-Authorization: Basic {base64.b64encode(b':'.join(_login_of(self.proxy))).decode()}"]

    async def open(self, is_tunnel: bool) -> Connection:
        if not (proxy := self.proxy):
            return await dial(self.addresses, self.host.port)
        port, is_tls = proxy.port or PROXY_PORTS[proxy.scheme], proxy.scheme == "https"
        line = Connection(*await asyncio.open_connection(proxy.hostname, port, ssl=is_tls or None, limit=PIECE))
        try:
            if not self.wants_whole_url:
                await _through_socks(line, self.host, _login_of(proxy))
            elif is_tunnel:
                await _through_http(line, self.host, self.login)
        except BaseException:
            line.writer.close()
            raise
        return line


def _is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return bool((getattr(parsed, "ipv4_mapped", None) or parsed).is_global)


def _users_proxy(host: Host) -> SplitResult | None:
    if host.is_local or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib import request

    given = request.getproxies_environment()
    url = given.get("http" if host.port == 80 else "https") or given.get("all")
    if not url or request.proxy_bypass(str(host)):
        return None
    try:
        if (proxy := urlsplit(url if "://" in url else f"http://{url}")).scheme in PROXY_PORTS and proxy.port != 0:
            return proxy
    except ValueError:
        pass
    raise OSError("the user's proxy variable is not an http, https or socks5 address")


def _login_of(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()


async def _through_http(line: Connection, host: Host, login: list[str]) -> None:
    line.writer.write("\r\n".join([f"CONNECT {host} HTTP/1.1", f"Host: {host}", *login, "", ""]).encode())
    status = (await line.reader.readuntil(b"\r\n\r\n")).decode("latin-1").partition("\r\n")[0].partition(" ")[2]
    if not status.startswith("2"):
        raise OSError(f"the user's proxy said {status[:200]}")


async def _through_socks(line: Connection, host: Host, login: tuple[bytes, bytes]) -> None:
    """RFC 1928, and RFC 1929 for the login."""

    async def ask(question: bytes, size: int) -> bytes:
        line.writer.write(question)
        return await line.reader.readexactly(size)

    def counted(data: bytes) -> bytes:
        return bytes([len(data[:255])]) + data[:255]

    method = (await ask(b"\x05" + counted(b"\x00\x02" if login[0] else b"\x00"), 2))[1]
    if method and (method != 2 or (await ask(b"\x01" + b"".join(map(counted, login)), 2))[1]):
        raise OSError("the user's proxy refused the login")
    _, error, _, kind, first = await ask(
        b"\x05\x01\x00\x03" + counted(host.name.encode()) + host.port.to_bytes(2, "big"), 5
    )
    if error:
        raise OSError(f"the user's proxy gave SOCKS error {error}")
    await line.reader.readexactly({1: 3, 4: 15}.get(kind, first) + 2)
