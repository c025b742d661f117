"""One command from start to end: its terminal, its output and its state."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tui_agent.base.errors import reason
from tui_agent.base.events import CommandChanged, CommandPrinted, CommandWaiting, Emit
from tui_agent.base.messages import Run
from tui_agent.base.text import byte_size, without_escapes
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.output import LiveOutput
from tui_agent.workspace.commands.terminal import Launch, Terminal

FIRST_LOOK, LONGEST_PAUSE = 0.08, 2  # Seconds of silence before it is asked whether it waits, and between askings.
LONG_SILENCE = 1
STRAGGLER_WAIT = 0.2  # A process that ends this soon after its shell is no job.
GATHERING = 0.02  # Between announcements of more output.
PROMPT = re.compile(r"([:?>$#] |\[[yY]/[nN]\]:? ?)\Z")


class Command:
    def __init__(self, run: Run, launch: Launch, call_id: str, emit: Emit, on_output: Callable[[int], None]) -> None:
        self._run, self._call_id, self._emit, self._on_output = run, call_id, emit, on_output
        self._loop = asyncio.get_running_loop()
        self._started = self._active_at = self.typed_at = time.monotonic()
        self._announcement: asyncio.TimerHandle | None = None
        self.stop_reason = ""
        self.is_held = False  # A connection of its waits for the user.
        self.waiting: CommandWaiting | None = None
        self.needs_attention = asyncio.Event()  # It has ended, its shell has, it waits for input, or the user says so.
        self.output = LiveOutput(Path(run.log))
        try:
            self._terminal = Terminal(launch, self._receive)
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
        return self.is_live and not self._terminal.echoes and self._terminal.reads_lines

    def type(self, keys: bytes, as_enter: bool = False) -> None:
        """With `as_enter`, a newline is the Enter key, which a program that reads keys gets as a carriage return."""
        if self.is_live:
            keys = keys.replace(b"\n", b"\r") if as_enter else keys
            self._terminal.type(keys)
            self.typed_at = self._active_at = time.monotonic()
            self.waiting = None
            self._announce_soon()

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
                if not self.stop_reason and not terminal.all_gone.done():
                    self.needs_attention.set()
                await asyncio.wait([terminal.all_gone])
        except asyncio.CancelledError:
            self.stop("because the agent quit")
            raise
        finally:
            self._finish()

    def _pause_after(self, silence: float) -> float:
        return 2 * FIRST_LOOK if self.waiting else min(max(FIRST_LOOK, silence / 4), LONGEST_PAUSE)

    async def _examine_silence(self) -> None:
        active_at = self._active_at
        if (silence := time.monotonic() - active_at) < FIRST_LOOK or self.stop_reason:
            return
        tail = self.output.read(max(0, self.output.size - 2000), self.output.size)
        last_line = without_escapes(tail.rpartition(b"\n")[2])
        is_editing_a_line = not self._terminal.reads_lines and bool(last_line or b"\x1b[?1049h" in tail)
        is_prompting = silence > LONG_SILENCE and bool(PROMPT.search(last_line))  # Some wait in a poll, not a read.
        is_waiting = self.wants_secret or is_editing_a_line or is_prompting or await self._terminal.is_being_read()
        if is_waiting and active_at == self._active_at and self.exit_code is None:
            self.waiting = CommandWaiting(self._run.number, last_line[-500:], self.wants_secret, self._call_id)
            self._emit(self.waiting)
            self.needs_attention.set()

    def _receive(self, data: bytes) -> None:
        self.waiting, self._active_at = None, time.monotonic()
        if self.output.received >= logs.COMMAND_CAP:
            self.stop(f"because its output passed the cap of {byte_size(logs.COMMAND_CAP)}")
            return
        try:
            self.output.append(data)
            self._on_output(len(data))
        except OSError as error:
            self.stop(f"because its log cannot be written: {reason(error)}")
        self._announce_soon()

    def _announce_soon(self) -> None:
        self._announcement = self._announcement or self._loop.call_later(GATHERING, self._announce)

    def _announce(self) -> None:
        self._announcement = None
        self._emit(CommandPrinted(self._run.number, self._call_id))

    def _finish(self) -> None:
        self._terminal.close()
        self.output.close()
        if self._announcement:
            self._announcement.cancel()
        self.waiting = None
        if self.stop_reason:
            self._run = replace(self.run, state="stopped", exit_code=None, stop_reason=self.stop_reason)
        else:
            self._run = replace(self.run, state="exited", exit_code=self.exit_code)
        self.needs_attention.set()
        self._emit(CommandChanged(self._run, self._call_id))
