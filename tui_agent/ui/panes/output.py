"""The output pane: any command of the session, live or finished."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widget import Widget

from tui_agent.base.events import CommandChanged, CommandPrinted, CommandWaiting, Event, Inner
from tui_agent.base.messages import Result, Run, User
from tui_agent.base.pacing import Pacer
from tui_agent.base.text import count, duration, one_line, without_escapes
from tui_agent.ui import clipboard
from tui_agent.ui.content.card import run_state
from tui_agent.ui.content.log import Log
from tui_agent.ui.keyboard.keys import keystroke
from tui_agent.ui.paging.lines import Fragment, Row, cropped
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.scheduling import restart
from tui_agent.workspace.commands.output import Output

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

GO_TO_LINE = "line "
NOTHING = Output(Path("/dev/null"))


class OutputPane(Pane[int]):
    BINDINGS = [
        Binding("left_square_bracket", "step(-1)", "Command", key_display="[ ]"),
        Binding("right_square_bracket", "step(1)", "Next command", show=False),
        Binding("x", "stop", "Stop"),
        Binding("b", "background", "Background"),
        Binding("colon", "go_to_line", "Line", key_display=":"),
        Binding("y", "copy", "Copy"),
        Binding("c", "copy_command", "Copy command", show=False),
    ]

    class TypingEnded(Message):
        pass

    def __init__(self, agent: Callable[[], "Agent"]) -> None:
        super().__init__(Log(NOTHING), id="output")
        self._agent = agent
        self._log = Log(NOTHING)
        self._runs: dict[int, Run] = {}
        self._started_at: dict[int, float] = {}  # Of those that are live.
        self._waiting: dict[int, CommandWaiting] = {}
        self._number = 0
        self._line_numbers: dict[int, int] = {}
        self.is_typing = False
        self._is_mid_line = self._is_typing_a_secret = False

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    def load(self, runs: Iterable[Run]) -> None:
        """A job that the record leaves running died with the process that ran it."""
        self._runs, self._started_at, self._waiting = {}, {}, {}
        for run in runs:
            self._keep(replace(run, state="stopped") if run.is_live else run)
        self._mark_use()
        self.show(max(self._runs, default=0))

    def follow(self, event: Event) -> None:
        match event:
            case Inner(_, inner):
                self.follow(inner)
            case CommandChanged(run):
                self._waiting.pop(run.number, None)
                self._update(run)
            case User(run=Run() as run) | Result(run=Run() as run):  # It says what was sent, and may be out of date.
                known = self._runs.get(run.number)
                self._update(replace(known, sent=run.sent) if known else run)
            case CommandPrinted(number):
                self._waiting.pop(number, None)
                if number == self._number:
                    self._catch_up()
            case CommandWaiting(number):
                self._waiting[number] = event
                self._is_typing_a_secret = event.is_secret if number == self._number else self._is_typing_a_secret
                self.changed()

    def awaits_secret(self) -> bool:
        return any(one.is_secret and self._runs[number].state == "running" for number, one in self._waiting.items())

    def show(self, number: int) -> None:
        self._number, run = number, self._runs.get(number)
        self._log = self.view.document = Log(Output(Path(run.log)) if run else NOTHING)
        self._is_typing_a_secret = number in self._waiting and self._waiting[number].is_secret
        self.view.top = None
        self.workers.cancel_group(self, "search")
        if not self._log.output.is_indexed:
            restart(self, "index", self._index, self._log.output)
        self.changed()

    def start_typing(self) -> None:
        """To the command in view if it is live, else to the newest that is."""
        if not self._live_run and self._started_at:
            self.show(max(self._started_at))
        if self._live_run:
            self.is_typing, self._is_mid_line = True, True
            self.screen.set_focus(self)
            self.action_follow()
            self.refresh_bindings()

    def stop_typing(self) -> None:
        self.is_typing = False
        self.post_message(self.TypingEnded())
        self.draw()

    async def type(self, event: events.Key | events.Paste) -> bool:
        """False for a key that means nothing to a command."""
        keys = keystroke(event) if isinstance(event, events.Key) else event.text.encode(errors="replace")
        if keys:
            self._is_mid_line = not keys.endswith((b"\r", b"\n", b"\x03", b"\x04"))
            self._is_typing_a_secret &= self._is_mid_line
            if self._live_run:
                await self._agent().type_to(self._number, keys)
            elif not self._is_mid_line:
                self.stop_typing()
            self.changed()
        return bool(keys)

    def gutter_width(self) -> int:
        output = self._log.output
        return max(3, len(str(output.line_count if output.is_indexed else output.size // 10))) + 2

    def draw(self) -> None:
        self._line_numbers, self._gutter = {}, self.gutter_width()
        super().draw()

    def gutter_for(self, place: tuple[int, int], row: Row) -> Fragment:
        key, run = place[0], self._runs.get(self._number)
        is_numbered = not row.start and self._log.output.size and self._log.output.is_indexed
        number = self._line_number(key) if is_numbered and self._log.starts_line(key) else ""
        was_sent = run and any(start < key + max(1, row.end) and key < end for start, end in run.sent)
        return f"{number:>{self._gutter - 2}}{'▕' if was_sent else ' '} ", "$secondary" if was_sent else "$muted"

    def banner(self) -> Fragment | None:
        run = self._runs.get(self._number)
        if self.is_typing:
            what = (
                "The command ended"
                if not self._live_run
                else "Typing a secret"
                if self._is_typing_a_secret
                else "Typing to it"
            )
            return f" {what}. Ctrl+T goes back", "reverse $primary"
        if searching := super().banner():
            return searching
        if self._number in self._waiting:
            return " Waiting for input? Ctrl+T types to it", "reverse $warning"
        if run and not Path(run.log).exists():
            return " This log has been deleted.", "$muted"
        return None

    def drawn(self) -> None:
        if self._number not in self._runs:
            self.label("Output", "commands show here as they run")
            return
        run, now = self._runs[self._number], time.monotonic()
        seconds = int(now - self._started_at.get(run.number, now))
        state = run_state(run)[0] + (f" · {duration(seconds)}" if seconds else "")
        output = self._log.output
        size = "no output" if not output.size else count(output.line_count, "line") if output.is_indexed else ""
        place = f"Output {list(self._runs).index(run.number) + 1}/{len(self._runs)}"
        title = cropped(f"{place} · {one_line(run.command)}", max(10, self.size.width - 4))
        self.label(title, " · ".join(filter(None, (state, size))))

    def on_blur(self) -> None:
        self.is_typing &= not self.app.app_focus  # Switching windows to fetch a password does not end it.

    def answered(self, sign: str, text: str) -> None:
        if sign == GO_TO_LINE and (digits := text.replace(",", "").strip()[:18]).isdecimal():
            self.view.put_on_top((self._log.output.start_of_line(int(digits)), 0))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.is_typing:
            return False
        if action == "background":
            return bool(self._live_run and self._live_run.state == "running")
        return bool(self._live_run) if action == "stop" else super().check_action(action, parameters)

    def action_step(self, step: int) -> None:
        numbers = list(self._runs)
        if self._number in numbers and 0 <= (index := numbers.index(self._number) + step) < len(numbers):
            self.show(numbers[index])
            self.draw()
            self.refresh_bindings()

    def action_go_to_line(self) -> None:
        self.ask(GO_TO_LINE)

    async def action_stop(self) -> None:
        await self._agent().stop_command(self._number)

    async def action_background(self) -> None:
        await self._agent().leave_running(self._number)

    def action_copy(self) -> None:
        output = self._log.output
        if output.size > clipboard.LIMIT:
            clipboard.copy(self.app, str(output.path), "the log's path, as the output is too large")
        else:
            clipboard.copy(self.app, without_escapes(output.read(0, output.size)), "the output")

    def action_copy_command(self) -> None:
        if run := self._runs.get(self._number):
            clipboard.copy(self.app, run.command, "the command")

    @property
    def _live_run(self) -> Run | None:
        return self._runs[self._number] if self._number in self._started_at else None

    def _catch_up(self) -> None:
        output = self._log.output
        was_indexed = output.is_indexed
        output.refresh()
        while was_indexed and not output.is_indexed:  # There is only what has come since the last event.
            output.index_block()
        self.changed()

    def _keep(self, run: Run) -> None:
        known = self._runs.get(run.number)
        self._runs[run.number] = replace(run, sent=tuple({*run.sent, *(known.sent if known else ())}))

    def _update(self, run: Run) -> None:
        known = run.number in self._runs
        self._keep(run)
        if run.is_live:
            self._started_at.setdefault(run.number, time.monotonic() - run.seconds)
        else:
            self._started_at.pop(run.number, None)
        self._mark_use()
        is_being_read = self.is_typing or (self.has_focus and self.view.top is not None)
        if not known and not is_being_read:
            self.show(run.number)
        elif run.number == self._number:
            self._catch_up()
        # Keys keep being swallowed until Enter, or a password would land in the prompt.
        if self.is_typing and not self._live_run and not self._is_mid_line:
            self.stop_typing()
        self.changed()

    def _mark_use(self) -> None:
        """On a small screen the pane stays short until it has something to show."""
        if isinstance(self.parent, Widget) and self.parent.has_class("-with-output") != bool(self._runs):
            self.parent.toggle_class("-with-output")

    def _line_number(self, key: int) -> int:
        """Rows are drawn from the top, so only the first needs the index."""
        previous = next(reversed(self._line_numbers.values()), None)
        self._line_numbers[key] = self._log.output.line_at(key) if previous is None else previous + 1
        return self._line_numbers[key]

    async def _index(self, output: Output) -> None:
        pacer = Pacer()
        while not output.is_indexed:
            output.index_block()
            await pacer.give_way()
        self.changed()
