"""The rows around the prompt."""

import asyncio
import math
import time
from collections.abc import Callable

from textual.content import Content
from textual.widget import Widget

from tui_agent.base.events import BusyChanged, CommandChanged, Delta, Event, Inner, Progress, Requesting, Retrying
from tui_agent.base.text import byte_size, count, duration, one_line
from tui_agent.ui.key_hints import GAP, hint
from tui_agent.ui.standing import Standing

FIRST_KEYS, LAST_KEYS = ("escape", "f2", "f3", "f4"), ("m", "ctrl+t", "ctrl+o", "ctrl+g", "ctrl+q", "ctrl+p", "f1")
KEY_ORDER = {key: place for place, key in enumerate((*FIRST_KEYS, "", *LAST_KEYS), -len(FIRST_KEYS))}
SETTLE = 0.1  # Seconds. States that pass quicker than this are not worth drawing.


class Queue(Widget):
    """Messages that were sent while the agent works, and that the model has not seen yet."""

    MOST = 3
    _texts: tuple[str, ...] = ()

    def show(self, texts: tuple[str, ...]) -> None:
        if texts != self._texts:
            self._texts, self.display, self.styles.height = texts, bool(texts), min(len(texts), self.MOST)
            self.refresh()

    def render(self) -> Content:
        rows = (Content.assemble(("queued ", "$warning"), one_line(text)) for text in self._texts[-self.MOST :])
        return Content("\n").join(rows)


class StatusLine(Widget):
    """What the agent is doing and for how long, the model, and the mode. It is also the screen's only clock."""

    def __init__(self, standing: Standing, on_tick: Callable[[], None]) -> None:
        super().__init__()
        self._standing, self._on_tick = standing, on_tick
        self._activity = "Starting"
        self._retry_at = 0.0
        self._argument_size = 0
        self._keys_are_stale = False
        self._tick: asyncio.TimerHandle | None = None

    def follow(self, event: Event) -> None:
        match event:
            case Requesting():
                self._argument_size = self._retry_at = 0
                self.say("Waiting for the model")
            case Delta("arguments", text):
                self._argument_size += len(text)
                self.say(f"Writing a call ({byte_size(self._argument_size)})")
            case Delta(part):
                self.say("Thinking" if part == "reasoning" else "Writing")
            case Retrying(_, seconds):
                self._retry_at = time.monotonic() + seconds
                self.say("Retrying")
            case Inner() | BusyChanged(False):  # The second is for whatever comes next, until it says more.
                self.say("Working")
            case Progress(text):
                self.say(text)
            case CommandChanged(run):
                self._keys_are_stale = True
                self.say("Running a command" if run.state == "running" else self._activity)
                self._schedule(SETTLE)

    def say(self, activity: str) -> None:
        if activity != self._activity:
            self._activity = activity
            self._schedule(SETTLE)

    def update(self) -> None:
        if self._tick:
            self._tick.cancel()
        self._tick = None
        self.refresh()
        if self._keys_are_stale:
            self._keys_are_stale = False
            self.screen.refresh_bindings()
        self._on_tick()
        if self._standing.live or self._standing.busy_since is not None:
            self._schedule(1)

    def render(self) -> Content:
        doing, facts = self._doing(), self._facts()
        if (room := max(8, self.size.width - doing.cell_length - 2)) < facts.cell_length:
            facts = facts[:-7].truncate(room - 7, ellipsis=True) + facts[-7:]  # The mode is never cut.
        return doing.truncate(self.size.width - facts.cell_length, ellipsis=True, pad=True) + facts

    def _schedule(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if not self._tick or self._tick.when() > loop.time() + seconds:
            if self._tick:
                self._tick.cancel()
            self._tick = loop.call_later(seconds, self.call_next, self.update)

    def _doing(self) -> Content:
        if (since := self._standing.busy_since) is None:
            idle = "Ready" if self._standing.model else "Not connected"
            return Content.styled(
                "Stopped. Enter goes on" if self._standing.is_unfinished else idle, "$foreground-muted"
            )
        now = time.monotonic()
        activity = f"Retrying in {math.ceil(self._retry_at - now)}s" if self._retry_at > now else self._activity
        elapsed = f"{int(now - since)}s" if now - since < 60 else duration(now - since)
        return Content.assemble((f"● {one_line(activity)}", "$primary"), (f" · {elapsed}", "$foreground-muted"))

    def _facts(self) -> Content:
        if not (mode := self._standing.mode):
            return Content("")
        jobs = sum(run.state == "background" for run in self._standing.live.values())
        model = one_line(self._standing.model.model, 36) if self._standing.model else "no model"
        effort, place = self._standing.model and self._standing.model.effort, self._standing.place
        return Content.assemble(
            (f"{count(jobs, 'job')} running · " if jobs else "", "$primary"),
            (f"{one_line(place, max(20, self.size.width // 3))} · " if place else "", "$warning"),
            (f"{model} · ", "$foreground-muted"),
            (f"effort {effort} · " if effort else "", "$foreground-muted"),
            (mode, "bold $warning" if mode == "yolo" else "$foreground-muted"),
        )


class KeyBar(Widget):
    """The keys that apply now. Textual's footer mounts a widget for each, which is slow on every change of focus."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        active = [one.binding for one in self.screen.active_bindings.values() if one.binding.show and one.enabled]
        keys = [
            hint(self.app.get_key_display(one), one.description)
            for one in sorted(active, key=lambda one: KEY_ORDER.get(one.key, 0))
        ]
        while len(keys) > 1 and sum(key.cell_length + 2 for key in keys) > self.size.width + 2:
            del keys[-2]  # The last is the way to help.
        return Content(GAP).join(keys)
