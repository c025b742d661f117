"""Decides each connection through the sandbox's wall, and keeps the sockets at which they arrive."""

import contextlib
import socket
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from tui_agent.base.errors import AgentError
from tui_agent.base.grants import Host
from tui_agent.workspace.guest import Guest
from tui_agent.workspace.network import listening
from tui_agent.workspace.network.streams import Connection, Listener, bound_to, dial, join
from tui_agent.workspace.policy import Policy

if TYPE_CHECKING:
    from tui_agent.workspace.network.route import Route

LOOPBACK = ["127.0.0.1", "::1"]
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
PROXY_SETTINGS = ("npm_config_proxy", "npm_config_https_proxy", "CARGO_HTTP_PROXY", "PIP_PROXY")  # These beat files.
# Or these give up while the user decides. Node's own fetch ignores a proxy unless it is told.
PATIENT = dict.fromkeys(("PIP_DEFAULT_TIMEOUT", "UV_HTTP_TIMEOUT", "CARGO_HTTP_TIMEOUT"), "600") | {
    "NODE_USE_ENV_PROXY": "1"
}


class Doors:
    def __init__(self, policy: Policy, guests: list[Guest], socket_inside: Callable[[int], socket.socket]) -> None:
        self._policy, self._guests, self._socket_inside = policy, guests, socket_inside
        self._proxy = Listener(bound_to(0, socket_inside(socket.AF_INET)), self._serve_proxy)
        self._inward: dict[int, list[Listener]] = {}  # Inside, on the ports of the host's own servers.
        self._outward: dict[int, Listener] = {}  # On the host, by the port of a server inside.
        self.proxy_port = self._proxy.port

    @property
    def own_ports(self) -> set[int]:
        return {self.proxy_port, *(port for port, listeners in self._inward.items() if listeners)}

    def environment(self, given: dict[str, str]) -> dict[str, str]:
        direct = dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1,0.0.0.0")
        ours = dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{self.proxy_port}")
        return PATIENT | {name: value for name, value in given.items() if name not in PROXY_SETTINGS} | direct | ours

    def follow_guests(self) -> None:
        """Listens inside on each port of the host's that a running command is allowed, or names."""
        wanted = {host.port for host in self._allowed if host.is_local} | {
            port for one in self._guests for port in one.ports
        }
        served = set(listening.listeners().values()) - {one.port for one in self._outward.values()} if wanted else set()
        ports = (served if 0 in wanted else served & wanted) if self._guests else set()
        for port in self._inward.keys() - ports:
            for listener in self._inward.pop(port):
                listener.close()
        for port in ports - self._inward.keys():
            self._inward[port] = []
            for family in (socket.AF_INET, socket.AF_INET6):
                with contextlib.suppress(OSError):  # A server inside has that port, and keeps it.
                    bound = bound_to(port, self._socket_inside(family))
                    self._inward[port].append(Listener(bound, partial(self._pass_out, port)))

    def publish(self, port: int) -> int:
        """Lets this machine reach a server inside. Returns the port for that, which is the same if it is free."""

        async def pass_in(client: Connection) -> None:
            await join(client, await dial(LOOPBACK, port, self._socket_inside))

        if port not in self._outward:
            try:
                self._outward[port] = Listener(bound_to(port, socket.socket()), pass_in)
            except OSError:
                self._outward[port] = Listener(bound_to(0, socket.socket()), pass_in)
        return self._outward[port].port

    def withdraw(self, port: int) -> None:
        if listener := self._outward.pop(port, None):
            listener.close()

    def close(self) -> None:
        for listener in (
            self._proxy,
            *self._outward.values(),
            *(one for pair in self._inward.values() for one in pair),
        ):
            listener.close()

    @property
    def _allowed(self) -> list[Host]:
        return self._policy.grants.plus(rule for guest in self._guests for rule in guest.lent).hosts

    async def _serve_proxy(self, client: Connection) -> None:
        from tui_agent.workspace.network import proxy

        await proxy.serve(client, self._route_to)

    async def _route_to(self, host: Host) -> "Route":
        """Not even its name is looked up until it is allowed."""
        from tui_agent.workspace.network.route import Refused, Route

        if not await self._permits(host):
            raise Refused(f"The sandbox needs the rule {host.rule}")
        try:
            return await Route.find(host, self._allowed)
        except Refused as refusal:
            for guest in self._guests[-1:]:
                guest.note_refusal(f"{refusal}.")
            raise

    async def _pass_out(self, port: int, client: Connection) -> None:
        if not await self._permits(Host("localhost", port)):
            raise ConnectionRefusedError
        await join(client, await dial(LOOPBACK, port))

    async def _permits(self, host: Host) -> bool:
        """A connection does not say whose it is, so it is put down to the latest command."""
        if self._guests and not any(rule.covers(host) for rule in self._allowed):
            with contextlib.suppress(AgentError):
                await self._guests[-1].ask_meanwhile(host.rule)
        return any(rule.covers(host) for rule in self._allowed)
