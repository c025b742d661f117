"""A command as the model follows it: what it is told, and how long it waits to be told."""

import asyncio
import time
from dataclasses import replace
from itertools import takewhile

from tui_agent.base.messages import Interrupted, Result, Status, User
from tui_agent.base.project import Visit
from tui_agent.base.text import duration, one_line
from tui_agent.workspace.commands.command import Command
from tui_agent.workspace.commands.excerpt import excerpt
from tui_agent.workspace.commands.output import REDRAW_REACH

NOBODY_TO_ASK = "because it asked for a password, and there is no user to type one"
AS_ASKED = "as asked"
USUAL_WAIT, WAIT_AFTER_TYPING = 120, 10
SCREEN_GLIMPSE = 1  # Seconds after which a screen that is never still is shown as it is.
NOT_ENTERED = "\n[It reads whole lines, and has not got this one yet: end it with \\n.]"


class Job:
    def __init__(self, command: Command, is_users: bool, has_keyboard: bool) -> None:
        self.command = command
        self.is_watched = False  # A call is waiting for it.
        self.is_end_told = False
        self._is_users, self._has_keyboard = is_users, has_keyboard
        self._told = 0  # Bytes of its output.
        self._told_tail = b""
        self._is_released = self._has_been_told = False

    def release(self) -> None:
        """Ends the wait of the call that watches it."""
        self._is_released = self.is_watched
        self.command.changed.set()

    async def visit(self, visit: Visit) -> Result:
        command = self.command
        is_unentered = visit.keys[-1:].isprintable() and bool(visit.keys) and not command.reads_keys()
        if visit.keys:  # A newline is the Enter key, which a program that reads keys gets as a carriage return.
            command.type(visit.keys.replace("\r\n", "\n").replace("\n", "\r").encode())
        if visit.stop:
            if visit.keys:
                await self._wait(SCREEN_GLIMPSE, is_patient=False)
            command.stop(AS_ASKED)
        seconds = (WAIT_AFTER_TYPING if visit.keys else USUAL_WAIT) if visit.wait is None else visit.wait
        result = await self.watch(seconds, visit.token_limit, is_patient=bool(visit.wait) and not visit.keys)
        return replace(result, text=result.text + NOT_ENTERED) if is_unentered and command.waiting else result

    async def watch(
        self, seconds: float, token_limit: int, is_for_script: bool = False, is_patient: bool = False
    ) -> Result:
        """Waits until it needs attention or the time is up. Esc stops it, unless it is in the background."""
        command, self.is_watched = self.command, True
        try:
            await self._wait(seconds, is_patient)
            has_failed = command.stop_reason or (command.exit_code and command.run.state != "background")
            return await self._result(
                "failed" if has_failed and command.stop_reason != AS_ASKED else "ok", token_limit, is_for_script
            )
        except asyncio.CancelledError:
            if command.run.state == "background":
                raise
            command.stop("by the user")
            await asyncio.wait([command.finished])
            raise Interrupted(await self._result("interrupted", token_limit, is_for_script=False)) from None
        finally:
            self.is_watched = self._is_released = False

    async def report(self, token_limit: int) -> User:
        """For a job that ended while no call was waiting for it."""
        shown, run = await excerpt(self.command.output, self._start_of_news(), token_limit), self.command.run
        outcome = f"was stopped {run.stop_reason}" if run.stop_reason else f"ended (exit code {run.exit_code})"
        text = f"[Background job {run.number}, `{one_line(run.command, 80)}`, {outcome}.]\n{shown.text}"
        return User(text.rstrip(), origin="job", run=replace(run, sent=shown.ranges))

    async def _wait(self, seconds: float, is_patient: bool) -> None:
        """Typing, or a grant, restarts the clock. A patient wait outlasts a screen, and a prompt that it began at."""
        command, started = self.command, time.monotonic()
        known_prompt, had_left_others = command.waiting if is_patient else None, command.has_left_others
        while command.is_live and not self._is_released and command.has_left_others == had_left_others:
            waiting, is_drawing = command.waiting, command.run.is_drawing
            deadline: float | None = max(started, command.typed_at) + seconds
            if was_held := command.is_held:
                deadline = None
            elif waiting and waiting.is_secret:
                if not self._has_keyboard:
                    command.stop(NOBODY_TO_ASK)
            elif self._is_users and self._has_keyboard and command.run.state == "running":
                deadline = None if waiting or is_drawing else deadline
            elif is_drawing and is_patient:
                pass
            elif waiting and waiting is not known_prompt:
                break
            elif is_drawing:
                deadline = max(started, command.typed_at, command.drew_at) + min(seconds, SCREEN_GLIMPSE)
            if command.stop_reason or (deadline and deadline <= time.monotonic()):
                break
            command.changed.clear()
            left = deadline - time.monotonic() if deadline else seconds
            timer = asyncio.get_running_loop().call_later(left, command.changed.set)
            try:
                await command.changed.wait()
            finally:
                timer.cancel()
            started = time.monotonic() if was_held else started
        if command.stop_reason:
            await asyncio.wait([command.finished])

    async def _result(self, status: Status, token_limit: int, is_for_script: bool) -> Result:
        command, start = self.command, self._start_of_news()
        is_first = not self._has_been_told
        if command.run.state == "running":
            command.send_to_background()
        outcome, run = self._outcome(), command.run
        shown = await excerpt(command.output, start, token_limit)
        self.is_end_told, self._has_been_told = not run.is_live, True
        if not run.is_drawing and (shown.text or self._is_users or not is_first):
            run = replace(run, screen=None)  # One that has come and gone is of use only in place of any other output.
        if run.is_live:
            self._told = shown.ranges[-1][1]
            self._told_tail = command.output.read(max(0, self._told - REDRAW_REACH), self._told)
        if is_for_script and status == "ok" and not run.is_live:
            text = shown.text
        elif run.screen:
            text = f"{outcome}.\n{shown.text}".rstrip("\n")
        else:
            text = f"{outcome}.\n{shown.text}" if shown.text else f"{outcome}, no {'' if is_first else 'new '}output."
        return Result(text, status, run=replace(run, sent=shown.ranges, is_waiting=bool(command.waiting)))

    def _start_of_news(self) -> int:
        """A line that has been drawn over since it was told, as in a menu, is news again."""
        start = self._told - len(self._told_tail)
        if (tail := self.command.output.read(start, self._told)) == self._told_tail:
            return self._told
        lines = zip(tail.split(b"\n")[:-1], self._told_tail.split(b"\n")[:-1], strict=False)
        return start + sum(len(now) + 1 for now, _ in takewhile(lambda pair: pair[0] == pair[1], lines))

    def _outcome(self) -> str:
        command, run = self.command, self.command.run
        if run.stop_reason:
            return f"Command was stopped {run.stop_reason}"
        if command.waiting and command.waiting.is_secret:
            return f"Command waits for the user to type a password, as background job {run.number}"
        if command.waiting:
            return f"Command waits for input, as background job {run.number}"
        if command.exit_code is None:
            now = "" if self._has_been_told else "now "
            return f"Command is still running after {duration(run.seconds)}, {now}as background job {run.number}"
        outcome = f"Command {'failed' if command.exit_code else 'succeeded'} (exit code {command.exit_code})"
        return f"{outcome} and left background job {run.number} running" if run.is_live else outcome
