"""The output pane: any command of the session, live or finished."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.worker import Worker

from tui_agent.base.events import CommandChanged, CommandPrinted, CommandWaiting, Event, ScreenChanged, innermost
from tui_agent.base.messages import Result, Run, User
from tui_agent.base.pacing import Pacer
from tui_agent.base.terminal import USUAL_SIZE, Picture, Size
from tui_agent.base.text import count, duration, one_line, without_escapes
from tui_agent.ui import clipboard
from tui_agent.ui.content.card import run_state
from tui_agent.ui.content.log import Log
from tui_agent.ui.content.picture import PictureRows
from tui_agent.ui.keyboard.typist import STARTING, Typist
from tui_agent.ui.paging.lines import Fragment, Row, cropped
from tui_agent.ui.paging.pager import FRAME_SECONDS
from tui_agent.ui.paging.pane import Pane
from tui_agent.ui.scheduling import restart
from tui_agent.ui.standing import Standing
from tui_agent.workspace.commands.output import Output

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

GO_TO_LINE = "line "
FRAME_SHARE = 8  # A costly screen is drawn less often, so that it takes one part in this many of the time.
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

    def __init__(self, agent: Callable[[], "Agent"], standing: Standing, typist: Typist) -> None:
        super().__init__(Log(NOTHING), id="output")
        self._agent, self._standing, self._typist = agent, standing, typist
        self._log = Log(NOTHING)
        self._runs: dict[int, Run] = {}
        self._started_at: dict[int, float] = {}  # Of those that are live.
        self._number = 0
        self._line_numbers: dict[int, int] = {}
        self._is_picture_stale = False
        self._painter: Worker[None] | None = None

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    @property
    def has_runs(self) -> bool:
        return bool(self._runs)

    def load(self, runs: Iterable[Run]) -> None:
        """A job that the record leaves running died with the process that ran it."""
        self._runs, self._started_at = {}, {}
        for run in runs:
            self._keep(replace(run, state="stopped") if run.is_live else run)
        self.show(max(self._runs, default=0))

    def follow(self, event: Event) -> None:
        match event := innermost(event):
            case CommandChanged(run) | ScreenChanged(run):
                self._update(run)
            case User(run=Run() as run) | Result(run=Run() as run):  # It says what was sent, and may be out of date.
                known = self._runs.get(run.number)
                self._update(replace(known, sent=run.sent) if known else run)
            case CommandPrinted(self._number):
                self._catch_up()
            case CommandWaiting():
                self.changed()

    def show(self, number: int) -> None:
        self._number, run = number, self._runs.get(number)
        self._log = Log(Output(Path(run.log)), (run.size or USUAL_SIZE).columns) if run else Log(NOTHING)
        self.view.document, self.view.top = self._log, None
        self.workers.cancel_group(self, "search")
        if not self._log.output.is_indexed:
            restart(self, "index", self._index, self._log.output)
        self._catch_up()

    def start_typing(self) -> None:
        """To the command in view if it is live, else to the newest that is."""
        if not self._live_run and self._started_at:
            self.show(max(self._started_at))
        if self._live_run:
            self._typist.start(self._number)
            self.action_follow()
            self.refresh_bindings()

    def gutter_width(self) -> int:
        if self._shows_picture:
            return 0
        output = self._log.output
        return max(3, len(str(output.line_count if output.is_indexed else output.size // 10))) + 2

    def draw(self) -> None:
        self._line_numbers, self._gutter = {}, self.gutter_width()
        super().draw()

    def gutter_for(self, place: tuple[int, int], row: Row) -> Fragment:
        if self._shows_picture:
            return "", ""
        key, run = place[0], self._runs.get(self._number)
        is_numbered = not row.start and self._log.output.size and self._log.output.is_indexed
        number = self._line_number(key) if is_numbered and self._log.starts_line(key) else ""
        was_sent = run and any(start < key + max(1, row.end) and key < end for start, end in run.sent)
        return f"{number:>{self._gutter - 2}}{'▕' if was_sent else ' '} ", "$secondary" if was_sent else "$muted"

    def banner(self) -> Fragment | None:
        run = self._runs.get(self._number)
        if self._typist.is_on:
            return f" {self._typist.note}. Ctrl+T goes back", "reverse $primary"
        if searching := super().banner():
            return searching
        if self._live_run and self._shows_picture:
            return " Ctrl+T fits it to this pane, and types to it", "reverse $primary"
        if self._number in self._standing.waiting:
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
        size = "its screen" if self._shows_picture else size
        place = f"Output {list(self._runs).index(run.number) + 1}/{len(self._runs)}"
        title = cropped(f"{place} · {one_line(run.command)}", max(10, self.size.width - 4))
        self.label(title, " · ".join(filter(None, (state, size))))

    def on_blur(self) -> None:
        self._typist.stop()

    def on_resize(self) -> None:
        if self.size.height > 2:  # Less the scroll bar and the banner.
            self._typist.fit(Size(self.size.width - 1, self.size.height - 1))

    def answered(self, sign: str, text: str) -> None:
        if (
            sign == GO_TO_LINE
            and not self._shows_picture
            and (digits := text.replace(",", "").strip()[:18]).isdecimal()
        ):
            self.view.put_on_top((self._log.output.start_of_line(int(digits)), 0))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._typist.is_on:
            return action == "pages"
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
        if isinstance(self.view.document, PictureRows):
            clipboard.copy(self.app, self.view.document.text, "the screen")
        elif output.size > clipboard.LIMIT:
            clipboard.copy(self.app, str(output.path), "the log's path, as the output is too large")
        else:
            clipboard.copy(self.app, without_escapes(output.read(0, output.size)), "the output")

    def action_copy_command(self) -> None:
        if run := self._runs.get(self._number):
            clipboard.copy(self.app, run.command, "the command")

    @property
    def _live_run(self) -> Run | None:
        return self._runs[self._number] if self._number in self._started_at else None

    @property
    def _shows_picture(self) -> bool:
        return isinstance(self.view.document, PictureRows)

    def _catch_up(self) -> None:
        is_drawing = self._number in self._runs and self._runs[self._number].is_drawing
        if is_drawing != self._shows_picture:
            self.view.document, self.view.top = (PictureRows(Picture()), (0, 0)) if is_drawing else (self._log, None)
        self._is_picture_stale = is_drawing and not self._typist.has_terminal
        if self._is_picture_stale and not (self._painter and not self._painter.is_finished):
            self._painter = self.run_worker(self._fetch_pictures())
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
        is_being_read = self._typist.is_on or (self.has_focus and self.view.top is not None)
        if not known and (not is_being_read or self._typist.number in (STARTING, run.number)):
            self.show(run.number)
        elif run.number == self._number:
            self._catch_up()
        self.changed()

    async def _fetch_pictures(self) -> None:
        while self._is_picture_stale:
            self._is_picture_stale, run = False, self._runs[self._number]
            rows, pacer, started = PictureRows(await self._agent().picture_of(run)), Pacer(), time.thread_time()
            for key in range(rows.last() + 1):  # Beforehand, as a colourful screen would hold up a key.
                rows.lines(key, self.view.width)
                await pacer.give_way()
            if run.number == self._number and self._shows_picture:
                self.view.document = rows
                self.draw()
            cost = time.thread_time() - started
            await asyncio.sleep(max(cost * FRAME_SHARE, 0 if self._typist.is_on else FRAME_SECONDS))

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
