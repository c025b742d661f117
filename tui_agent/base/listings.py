"""What a front end is given to show in its lists."""

from tui_agent.base.data import data
from tui_agent.base.events import Scope
from tui_agent.base.messages import Fate

INSTRUCTIONS, TOOLS = -2, -1  # The numbers of the two items of the context that come before the messages.


@data
class ContextItem:
    kind: str
    fate: Fate
    title: str
    text: str  # As it is sent.


@data
class SessionListing:
    name: str
    modified: float
    project: str
    title: str
    parent: str  # The session that it is a fork of.


@data
class TurnListing:
    text: str
    files: int  # How many it changed.


@data
class MemoryListing:
    id: int
    fact: str
    date: str
    origin: str
    is_users: bool
    is_faded: bool


@data
class RuleListing:
    rule: str
    scope: Scope
