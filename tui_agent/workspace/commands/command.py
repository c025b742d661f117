"""One command from start to end: its terminal, its output and its state."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tui_agent.base.errors import reason
from tui_agent.base.events import CommandChanged, CommandPrinted, CommandWaiting, Emit, ScreenChanged, TypedAhead
from tui_agent.base.messages import Run
from tui_agent.base.terminal import USUAL_SIZE, Size, whole_sequences
from tui_agent.base.text import byte_size, without_escapes
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.answers import Answers
from tui_agent.workspace.commands.output import LiveOutput
from tui_agent.workspace.commands.prompts import Silence
from tui_agent.workspace.commands.screens import ScreenWatch
from tui_agent.workspace.commands.terminal import Launch, Terminal

FIRST_LOOK, LONGEST_PAUSE = 0.08, 2  # Seconds of silence before it is asked whether it waits, and between askings.
STRAGGLER_WAIT = 0.2  # A process that ends this soon after its shell is no job.
GATHERING, GATHERING_A_FRAME = 0.02, 0.004  # Between announcements of more output.
# Bytes a second. A program may draw as fast as its terminal reads, and the emulator is slower than the user's own.
EMULATED_PACE, USERS_PACE = 300_000, 10_000_000
LONG_LINE = re.compile(rb"[^\r\n]{4000}(?=[^\r\n])")
END_OF_FILE = b"\x04"


class Command:
    def __init__(self, run: Run, launch: Launch, call_id: str, emit: Emit, on_output: Callable[[int], None]) -> None:
        self._run, self._call_id, self._emit, self._on_output = run, call_id, emit, on_output
        self._loop = asyncio.get_running_loop()
        self._started = self._active_at = self.typed_at = self.drew_at = time.monotonic()
        self._announcement: asyncio.TimerHandle | None = None
        self.stop_reason = ""
        self.is_held = False  # A connection of its waits for the user.
        self.waiting: CommandWaiting | None = None
        self.has_left_others = False  # Its shell has ended, and something that it started has not.
        self.changed = asyncio.Event()  # It or its shell has ended, it waits for input, or its screen came or went.
        self._is_users = bool(run.size)
        self._screens = ScreenWatch(lambda: self._terminal.reads_keys())
        self._answers = Answers(knows_colours=not self._is_users)
        self._has_hidden_keys = False
        self._torn = self._unanswered = b""
        self.output = LiveOutput(Path(run.log))
        try:
            self._terminal = Terminal(launch, self._receive, run.size)
        except BaseException:
            self.output.close()
            raise
        self.finished = asyncio.create_task(self._supervise())
        emit(CommandChanged(self.run, call_id))

    @property
    def run(self) -> Run:
        return replace(self._run, seconds=round(time.monotonic() - self._started, 3)) if self.is_live else self._run

    @property
    def is_live(self) -> bool:
        return self._run.is_live

    @property
    def exit_code(self) -> int | None:
        """That of its shell, which may have left others running."""
        return self._terminal.exit_code.result() if self._terminal.exit_code.done() else None

    @property
    def wants_secret(self) -> bool:
        """Known at once where the terminal's modes say so, before it is seen to wait."""
        is_hidden = not self._terminal.echoes() and not self._terminal.reads_keys() and bool(self._last_line())
        return self.is_live and (is_hidden or bool(self.waiting and self.waiting.is_secret))

    def reads_keys(self) -> bool:
        return self._terminal.reads_keys()

    def type(self, keys: bytes) -> None:
        if self.is_live:
            keys = self._screens.as_asked_for(keys)
            if not self.reads_keys():  # The kernel drops the rest of a long line, unless it is handed over in parts.
                keys = LONG_LINE.sub(rb"\g<0>" + END_OF_FILE, keys)
            self._has_hidden_keys |= not self._terminal.echoes()
            self._terminal.type(keys)
            self.typed_at = self._active_at = time.monotonic()
            self.waiting = None
            self._announce_soon()

    def resize(self, size: Size) -> None:
        if self.is_live and size != (self._run.size or USUAL_SIZE):
            self._run = replace(self._run, size=None if size == USUAL_SIZE else size)
            self._emit(ScreenChanged(self.run, self._call_id))
            self._terminal.resize(size)

    def hold(self, is_held: bool) -> None:
        if is_held != self.is_held:
            self.is_held = is_held
            self.changed.set()

    def send_to_background(self) -> None:
        self._run = replace(self._run, state="background", exit_code=self.exit_code)
        self._emit(CommandChanged(self.run, self._call_id))
        if self.waiting:
            self._emit(self.waiting)

    def stop(self, why: str) -> None:
        """Starts ending all its processes. Await `finished` to see them gone."""
        if self.is_live and not self.stop_reason:
            self.stop_reason = why
            self._terminal.end_all()

    async def _supervise(self) -> None:
        terminal = self._terminal
        try:
            while not terminal.exit_code.done():
                silence = time.monotonic() - self._active_at
                await asyncio.wait([terminal.exit_code], timeout=self._pause_after(silence))
                if not terminal.exit_code.done() and not self.waiting:
                    await self._examine_silence()
            if not terminal.all_gone.done():
                await asyncio.wait([terminal.all_gone], timeout=STRAGGLER_WAIT)
                self.has_left_others = not terminal.all_gone.done()
                self.changed.set()
                await asyncio.wait([terminal.all_gone])
        except asyncio.CancelledError:
            self.stop("because the agent quit")
            raise
        finally:
            self._finish()

    def _pause_after(self, silence: float) -> float:
        return 2 * FIRST_LOOK if self.waiting else min(max(FIRST_LOOK, silence / 4), LONGEST_PAUSE)

    async def _examine_silence(self) -> None:
        active_at, terminal = self._active_at, self._terminal
        if (seconds := time.monotonic() - active_at) < FIRST_LOOK or self.stop_reason or self._answer():
            return
        attention = await terminal.attention()
        if active_at != self._active_at or self.exit_code is not None:
            return
        line = self._last_line()
        silence = Silence(seconds, line, attention, terminal.reads_keys(), terminal.echoes(), self._run.is_drawing)
        self._screens.note_keys(silence.is_waiting)
        self._note_screen()
        if silence.is_waiting:
            self.waiting = CommandWaiting(self._run.number, line[-500:], silence.is_for_a_secret, self._call_id)
            self._emit(self.waiting)
            self.changed.set()

    def _last_line(self) -> str:
        tail = b"" if self._run.is_drawing else self.output.read(max(0, self.output.size - 2000), self.output.size)
        return without_escapes(tail.rpartition(b"\n")[2])

    def _receive(self, data: bytes) -> None:
        self.waiting, self._active_at = None, time.monotonic()
        if self.output.received >= logs.COMMAND_CAP:
            self.stop(f"because its output passed the cap of {byte_size(logs.COMMAND_CAP)}")
            return
        data, self._torn = whole_sequences(self._torn + data)
        if self._screens.may_draw(data) and self._terminal.owes_returns():
            data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        self._take(data)
        self._unanswered = self._answers.to(data, self._run.size or USUAL_SIZE)
        self._answer()
        self._note_screen()
        self._announce_soon()

    def _take(self, data: bytes) -> None:
        try:
            rows = (self._run.size or USUAL_SIZE).rows
            self.output.append(data, self._screens.lines_in(data, self.output.received, rows))
            self._on_output(len(data))
        except OSError as error:
            self.stop(f"because its log cannot be written: {reason(error)}")

    def _answer(self) -> bool:
        """Only a program that reads keys can have meant its question. Otherwise the answer would be echoed as junk."""
        if not self._unanswered or not self.reads_keys() or self._terminal.is_behind:
            return False
        self._terminal.type(self._unanswered)
        self._unanswered, self._active_at = b"", time.monotonic()
        return True

    def _note_screen(self) -> None:
        if (screen := self._screens.screen) != self._run.screen:
            self.drew_at = self.drew_at if self._run.is_drawing else time.monotonic()
            self._run = replace(self._run, screen=screen)
            self._terminal.pace = (USERS_PACE if self._is_users else EMULATED_PACE) if self._run.is_drawing else None
            self._emit(ScreenChanged(self.run, self._call_id))
            self.changed.set()

    def _announce_soon(self) -> None:
        is_awaited = self._is_users or time.monotonic() - self.typed_at < FIRST_LOOK
        delay = GATHERING_A_FRAME if is_awaited and self._run.is_drawing else GATHERING
        self._announcement = self._announcement or self._loop.call_later(delay, self._announce)

    def _announce(self) -> None:
        self._announcement = None
        self._emit(CommandPrinted(self._run.number, self._call_id))

    def _finish(self) -> None:
        self._terminal.close()
        self._take(self._torn)
        self.output.close()
        if self._announcement:
            self._announcement.cancel()
        self.waiting = None
        if self.stop_reason:
            self._run = replace(self.run, state="stopped", exit_code=None, stop_reason=self.stop_reason)
        else:
            self._run = replace(self.run, state="exited", exit_code=self.exit_code)
        self.changed.set()
        self._emit(CommandChanged(self._run, self._call_id))
        if (ahead := without_escapes(bytes(self._terminal.unread))).strip() and not self._has_hidden_keys:
            self._emit(TypedAhead(ahead))
