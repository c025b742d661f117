"""A command as the model follows it: what it is told, and how long it waits to be told."""

import asyncio
import time
from dataclasses import replace

from tui_agent.base.messages import Interrupted, Result, Status, User
from tui_agent.base.text import duration, one_line
from tui_agent.workspace.commands.command import Command
from tui_agent.workspace.commands.excerpt import excerpt

NOBODY_TO_ASK = "because it asked for a password, and there is no user to type one"


class Job:
    def __init__(self, command: Command, is_users: bool, has_keyboard: bool) -> None:
        self.command = command
        self.is_watched = False  # A call is waiting for it.
        self.is_end_told = False
        self._is_users, self._has_keyboard = is_users, has_keyboard
        self._told = 0  # Bytes of its output.

    async def watch(self, seconds: float, token_limit: int, is_bare: bool = False) -> Result:
        """Waits until it needs attention or the time is up. Esc stops it, unless it is in the background."""
        command, self.is_watched = self.command, True
        try:
            await self._wait(seconds)
            has_failed = command.stop_reason or (command.exit_code and command.run.state != "background")
            return await self._result("failed" if has_failed else "ok", token_limit, is_bare)
        except asyncio.CancelledError:
            if command.run.state == "background":
                raise
            command.stop("by the user")
            await asyncio.wait([command.finished])
            raise Interrupted(await self._result("interrupted", token_limit, is_bare=False)) from None
        finally:
            self.is_watched = False

    async def report(self, token_limit: int) -> User:
        """For a job that ended while no call was waiting for it."""
        shown, run = await excerpt(self.command.output, self._told, token_limit), self.command.run
        outcome = f"was stopped {run.stop_reason}" if run.stop_reason else f"ended (exit code {run.exit_code})"
        text = f"[Background job {run.number}, `{one_line(run.command, 80)}`, {outcome}.]\n{shown.text}"
        return User(text.rstrip(), origin="job", run=replace(run, sent=shown.ranges))

    async def _wait(self, seconds: float) -> None:
        """Typing restarts the clock. A question that only the user can answer does not end the wait."""
        command, started = self.command, time.monotonic()
        while command.is_live and (left := max(started, command.typed_at) + seconds - time.monotonic()) > 0:
            if not command.waiting or self._is_for_the_user():
                command.needs_attention.clear()
                timer = asyncio.get_running_loop().call_later(left, command.needs_attention.set)
                try:
                    await command.needs_attention.wait()
                finally:
                    timer.cancel()
            if command.waiting and command.waiting.is_secret and not self._has_keyboard:
                command.stop(NOBODY_TO_ASK)
            if not self._is_for_the_user():
                break
        if command.stop_reason:
            await asyncio.wait([command.finished])

    def _is_for_the_user(self) -> bool:
        waiting = self.command.waiting
        return bool(waiting and self._has_keyboard and (waiting.is_secret or self._is_users))

    async def _result(self, status: Status, token_limit: int, is_bare: bool) -> Result:
        command, start = self.command, self._told
        if command.run.state == "running":
            command.send_to_background()
        outcome, run = self._outcome(), command.run
        shown = await excerpt(command.output, start, token_limit)
        self.is_end_told = not run.is_live
        if run.is_live:
            self._told = shown.ranges[-1][1]
        if is_bare and status == "ok" and not run.is_live:
            text = shown.text
        else:
            text = f"{outcome}.\n{shown.text}" if shown.text else f"{outcome}, no {'new ' if start else ''}output."
        return Result(text, status, run=replace(run, sent=shown.ranges, is_waiting=bool(command.waiting)))

    def _outcome(self) -> str:
        command, run = self.command, self.command.run
        if run.stop_reason:
            return f"Command was stopped {run.stop_reason}"
        if command.waiting and command.waiting.is_secret:
            return f"Command waits for the user to type a password, as background job {run.number}"
        if command.waiting:
            return f"Command waits for input, as background job {run.number}"
        if command.exit_code is None:
            return f"Command is still running after {duration(run.seconds)}, now as background job {run.number}"
        outcome = f"Command {'failed' if command.exit_code else 'succeeded'} (exit code {command.exit_code})"
        return f"{outcome} and left background job {run.number} running" if run.is_live else outcome
