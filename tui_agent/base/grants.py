"""Grants: the allow rules that name something to reach, such as read:.env or net:example.com."""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple

from tui_agent.base.data import data
from tui_agent.base.errors import UsageError

KINDS = ("read", "write", "edit", "dir", "net")
GRANT = re.compile(rf"({'|'.join(KINDS)}):(.*)", re.DOTALL)
HOST_AND_PORT = re.compile(
    r"(?:\[([0-9a-f:.]+)\]|((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*)\.?)(?::(\d{1,5}))?", re.ASCII
)
WEB_PORTS = (80, 443)


class Host(NamedTuple):
    name: str  # In lower case. In a rule it may start with `*.`.
    port: int = 0  # In a rule, 0 is any.

    @staticmethod
    def parse(text: str) -> "Host | None":
        if not (found := HOST_AND_PORT.fullmatch(text.strip().lower())) or len(text) > 260:
            return None
        name = found[1] or found[2]
        with contextlib.suppress(ValueError):
            name = str(ipaddress.ip_address(name))
        return Host(name, int(found[3] or 0)) if 0 < int(found[3] or 1) < 65536 else None

    def __str__(self) -> str:
        return (f"[{self.name}]" if ":" in self.name else self.name) + (f":{self.port}" if self.port else "")

    @property
    def is_local(self) -> bool:
        return self.name in ("localhost", "127.0.0.1", "::1")

    @property
    def rule(self) -> str:
        return f"net:{Host(self.name) if self.port in WEB_PORTS and not self.is_local else self}"

    def covers(self, other: "Host") -> bool:
        is_below = self.name.startswith("*.") and other.name.endswith(self.name[1:])
        is_same = self.name == other.name or (self.is_local and other.is_local)
        return (is_same or is_below) and self.port in (0, other.port)


@data
class Grants:
    """What each kind of rule names, as it was written."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    edit: tuple[str, ...] = ()
    dir: tuple[str, ...] = ()  # A folder that counts as part of the project.
    net: tuple[str, ...] = ()

    def plus(self, rules: Iterable[str]) -> "Grants":
        """Rules of other kinds are passed over."""
        found = [grant for rule in rules if (grant := GRANT.match(rule))]
        return Grants(
            *(getattr(self, kind) + tuple(one[2].strip() for one in found if one[1] == kind) for kind in KINDS)
        )

    @property
    def hosts(self) -> list[Host]:
        return [host for text in self.net if (host := Host.parse(text))]


def check_grant(rule: str) -> None:
    kind, _, target = rule.partition(":")
    if kind == "net":
        advice = "" if Host.parse(target) else "a host, as in net:example.com, net:*.example.com or net:localhost:5432"
    elif kind == "edit":
        advice = "a folder from the project down, as in edit:src" if re.match(r"\s*($|[/~]|\.\.|.*\*)", target) else ""
    elif kind == "write" and re.search(r"(^|/)\.git/+[^/]", target, re.IGNORECASE):
        advice = "the whole of it, as write:.git. Its hooks and settings are never opened"
    else:
        is_one_name = target.strip() and "*" not in target and "\0" not in target
        advice = "" if is_one_name else f"one file or folder, as in {kind}:../shared"
    if advice:
        raise UsageError(f"{rule!r} is not an allow rule. Name {advice}.")
