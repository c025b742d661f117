"""How the agent stands, as its events have told."""

import time
from dataclasses import dataclass, field

from tui_agent.base.events import BusyChanged, CommandChanged, Event, Inner, ModeChanged, ModelChanged, QueueChanged
from tui_agent.base.messages import Run


@dataclass
class Standing:
    busy_since: float | None = None
    queued: tuple[str, ...] = ()
    mode: str = ""
    model: ModelChanged | None = None
    live: dict[int, Run] = field(default_factory=dict)  # The commands that are running, by number.
    is_unfinished: bool = False

    def follow(self, event: Event) -> None:
        match event:
            case BusyChanged(is_busy):
                self.busy_since = time.monotonic() if is_busy else None
            case QueueChanged(texts):
                self.queued = texts
            case ModeChanged(mode):
                self.mode = mode
            case ModelChanged():
                self.model = event
            case CommandChanged(run) if run.is_live:
                self.live[run.number] = run
            case CommandChanged(run):
                self.live.pop(run.number, None)
            case Inner(event=CommandChanged() | Inner() as inner):
                self.follow(inner)
