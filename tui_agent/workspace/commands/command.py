"""One command from start to end: its terminal, its processes, its output and its state."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tui_agent.base.errors import reason
from tui_agent.base.events import CommandChanged, CommandWaiting, Emit
from tui_agent.base.messages import Run
from tui_agent.base.text import byte_size, without_escapes
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.family import MARKER, Family
from tui_agent.workspace.commands.host import Host, Launch
from tui_agent.workspace.commands.output import LiveOutput
from tui_agent.workspace.commands.terminal import Terminal

TICK = 0.25
STRAGGLER_WAIT = 0.2  # A process that ends this soon after its shell is no job.
TIDY_AFTER = 0.002  # The result is on its way to the model by then.
END_OF_FILE = b"\x04"
PAGERS = ("less", "more", "most", "pager")
FULL_SCREEN = re.compile(rb"\x1b\[\?(?:1049|47)h(?!.*\x1b\[\?(?:1049|47)l)|\x1b\[\?25l\x1b\[H", re.DOTALL)


class Command:
    def __init__(self, run: Run, emit: Emit, has_keyboard: bool, on_output: Callable[[int], None]) -> None:
        self._run = run
        self._emit = emit
        self._has_keyboard = has_keyboard
        self._on_output = on_output
        self._family = Family()
        self._started = self.last_typed = time.monotonic()
        self._stop_requested: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.output = LiveOutput(Path(run.log))
        self.is_waiting = False
        self.released = asyncio.Event()  # Its call need wait no longer: bash has gone, or the user said so.

    def start(self, launch: Launch, host: Host) -> None:
        marked = replace(launch, environment={**launch.environment, MARKER: self._family.marker})
        try:
            self._terminal = Terminal(marked, host, echo=self._has_keyboard, on_output=self._receive)
        except BaseException:
            self.output.close()
            raise
        self._family.born(self._terminal.leader, self._terminal.identity)
        self.finished = asyncio.create_task(self._supervise())
        self._emit(CommandChanged(self.run))

    @property
    def run(self) -> Run:
        return replace(self._run, seconds=round(time.monotonic() - self._started, 3)) if self.is_live else self._run

    @property
    def is_live(self) -> bool:
        return self._run.state in ("running", "background")

    @property
    def stop_reason(self) -> str:
        return self._stop_requested.result() if self._stop_requested.done() else ""

    @property
    def process_ids(self) -> list[int]:
        return [process.pid for process in self._family.members()]

    @property
    def wants_secret(self) -> bool:
        return self.is_live and not self._terminal.echoes and self._terminal.reads_lines

    def type(self, keys: bytes) -> None:
        if self.is_live:
            self._terminal.type(keys)
            self.last_typed, self.is_waiting = time.monotonic(), False

    def send_to_background(self) -> None:
        self._run = replace(self._run, state="background", exit_code=self._exit_code)
        self._emit(CommandChanged(self.run))

    def stop(self, why: str) -> None:
        """Starts ending all its processes. Await `finished` to see them gone."""
        if self.is_live and not self._stop_requested.done():
            self._stop_requested.set_result(why)

    @property
    def _exit_code(self) -> int | None:
        return self._terminal.exit_code.result() if self._terminal.exit_code.done() else None

    async def _supervise(self) -> None:
        try:
            await self._watch_shell()
            await self._watch_jobs()
        except asyncio.CancelledError:
            self.stop("because the agent quit")
            raise
        finally:
            try:
                if self.stop_reason:
                    await self._family.end()
            finally:
                self._finish()
                await self._close_terminal()

    async def _watch_shell(self) -> None:
        while self._exit_code is None and not self.stop_reason:
            await self._tick(self._terminal.exit_code)

    async def _watch_jobs(self) -> None:
        deadline = time.monotonic() + STRAGGLER_WAIT
        while not self.stop_reason and self._family.members():
            if time.monotonic() < deadline:
                await asyncio.sleep(0.01)
            else:
                self.released.set()
                await self._tick()

    async def _tick(self, *or_until: asyncio.Future[Any]) -> None:
        if not self._has_keyboard:
            self._terminal.type(END_OF_FILE)
        received = self.output.received
        done, _ = await asyncio.wait(
            [self._stop_requested, *or_until], timeout=TICK, return_when=asyncio.FIRST_COMPLETED
        )
        if done:
            return
        tail = self.output.read(max(0, self.output.size - (1 << 16)), self.output.size)
        if not self._terminal.reads_lines and (FULL_SCREEN.search(tail) or self._family.includes(PAGERS)):
            self.stop("because it opened a pager, an editor or another full-screen program")
        elif self._has_keyboard and self.output.received == received and not self.is_waiting:
            self._examine_silence(without_escapes(tail[-500:].rpartition(b"\n")[2]))

    def _examine_silence(self, last_line: str) -> None:
        if re.search(r"[:?>\])$#] ?\Z", last_line) or self.wants_secret or self._family.is_reading():
            self.is_waiting = True
            self._emit(CommandWaiting(self._run.number, last_line))

    def _receive(self, data: bytes) -> None:
        self.is_waiting = False
        if self.output.received >= logs.COMMAND_CAP:
            self.stop(f"because its output passed the cap of {byte_size(logs.COMMAND_CAP)}")
            return
        try:
            self.output.append(data)
            self._on_output(len(data))
        except OSError as error:
            self.stop(f"because its log cannot be written: {reason(error)}")

    async def _close_terminal(self) -> None:
        try:
            await asyncio.sleep(TIDY_AFTER)
        finally:
            self._terminal.close()

    def _finish(self) -> None:
        self._terminal.stop_reading()
        self.output.close()
        self.is_waiting = False
        if self.stop_reason:
            self._run = replace(self.run, state="stopped", exit_code=None, stop_reason=self.stop_reason)
        else:
            self._run = replace(self.run, state="exited", exit_code=self._exit_code)
        self.released.set()
        self._emit(CommandChanged(self._run))
