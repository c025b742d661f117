"""How the agent stands, as its events have told. It hears of them at once, a frame before the panes do."""

import time
from dataclasses import dataclass, field

from tui_agent.base.events import (
    BusyChanged,
    CommandChanged,
    CommandPrinted,
    CommandWaiting,
    Event,
    Inner,
    ModeChanged,
    ModelChanged,
    PortsChanged,
    QueueChanged,
    ScreenChanged,
    TurnEnded,
    TurnStarted,
)
from tui_agent.base.messages import Run


@dataclass
class Standing:
    busy_since: float | None = None
    queued: tuple[str, ...] = ()
    mode: str = ""
    model: ModelChanged | None = None
    live: dict[int, Run] = field(default_factory=dict)  # The commands that are running, by number.
    own: set[int] = field(default_factory=set)  # Those of them that the user ran.
    waiting: dict[int, CommandWaiting] = field(default_factory=dict)
    is_in_a_turn: bool = False
    is_unfinished: bool = False
    place: str = ""
    ports: tuple[int, ...] = ()  # On which jobs listen in the sandbox.
    has_plan: bool = False  # The last turn was answered in plan mode, which still holds.

    def start_over(self, place: str) -> None:
        """For another session."""
        self.model, self.queued, self.place, self.ports, self.has_plan = None, (), place, (), False

    def awaits_secret(self) -> bool:
        return any(one.is_secret and self.live[number].state == "running" for number, one in self.waiting.items())

    def follow(self, event: Event) -> None:
        match event:
            case BusyChanged(is_busy):
                self.busy_since = time.monotonic() if is_busy else None
            case TurnStarted() | TurnEnded():
                self.is_in_a_turn = isinstance(event, TurnStarted)
                self.has_plan = self.mode == "plan" and isinstance(event, TurnEnded) and event.reason == "answered"
            case QueueChanged(texts):
                self.queued = texts
            case ModeChanged(mode):
                self.mode, self.has_plan = mode, self.has_plan and mode == "plan"
            case PortsChanged(ports):
                self.ports = ports
            case ModelChanged():
                self.model = event
            case CommandChanged(run, call_id) | ScreenChanged(run, call_id) if run.is_live:
                self.live[run.number] = run
                self.own |= set() if call_id else {run.number}
            case CommandChanged(run):
                self.live.pop(run.number, None)
                self.waiting.pop(run.number, None)
                self.own.discard(run.number)
            case CommandWaiting(number):
                self.waiting[number] = event
            case CommandPrinted(number):
                self.waiting.pop(number, None)
            case Inner(event=CommandChanged() | ScreenChanged() | CommandWaiting() | CommandPrinted() | Inner()):
                self.follow(event.event)
