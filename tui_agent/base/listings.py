"""What a front end is given to show in its lists."""

from dataclasses import dataclass

from tui_agent.base.events import Scope
from tui_agent.base.messages import Fate

INSTRUCTIONS, TOOLS = -2, -1  # The numbers of the two items of the context that come before the messages.


@dataclass(frozen=True, slots=True)
class ContextItem:
    kind: str
    fate: Fate
    title: str
    text: str  # As it is sent.


@dataclass(frozen=True, slots=True)
class SessionListing:
    name: str
    modified: float
    project: str
    title: str
    parent: str  # The session that it is a fork of.


@dataclass(frozen=True, slots=True)
class TurnListing:
    text: str
    files: int  # How many it changed.


@dataclass(frozen=True, slots=True)
class MemoryListing:
    id: int
    fact: str
    date: str
    origin: str
    is_users: bool
    is_faded: bool


@dataclass(frozen=True, slots=True)
class RuleListing:
    rule: str
    scope: Scope
