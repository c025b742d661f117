"""Runs a session's commands, and words their outcome for the model."""

import asyncio
import contextlib
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.errors import reason
from tui_agent.base.events import Emit
from tui_agent.base.messages import Interrupted, Result, Run, Status, User
from tui_agent.base.text import byte_size, duration, one_line, well_formed
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.excerpt import excerpt
from tui_agent.workspace.commands.host import Host, Launch

if TYPE_CHECKING:
    from tui_agent.workspace.commands.command import Command
    from tui_agent.workspace.sandbox.boundary import Sandbox

DEFAULT_TIMEOUT = 120
BACKGROUND_GLIMPSE = 0.5  # Long enough to see a server fail to start.
ARGUMENT_LIMIT = 100_000  # Linux refuses one argument over 128 kB.
PAGERS = ("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER", "AWS_PAGER", "BAT_PAGER", "PSQL_PAGER")
EDITORS = ("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
UNATTENDED = dict.fromkeys(PAGERS, "cat") | dict.fromkeys(EDITORS, "true") | {"LESS": "-F", "TERM": "xterm-256color"}


class Shell:
    def __init__(self, project: Path, log_folder: Path, has_keyboard: bool, report: Callable[[User], None]) -> None:
        """`report` hears of each job that ends after its call was answered."""
        self.project = project
        self.log_folder = log_folder
        self.live: dict[int, Command] = {}
        self.last_number = 0
        self._has_keyboard = has_keyboard
        self._report = report
        self._unpruned_bytes = 0
        self._environment = dict(os.environ) | UNATTENDED
        for name in ("AGENT_API_KEY", "COLUMNS", "LINES"):
            self._environment.pop(name, None)

    def hide(self, secret: str) -> None:
        """Keeps a key from commands, whichever variable it came in."""
        if secret:
            self._environment = {name: value for name, value in self._environment.items() if value.strip() != secret}

    async def run(
        self,
        text: str,
        emit: Emit,
        token_limit: int,
        *,
        sandbox: "Sandbox | None" = None,
        timeout: float = DEFAULT_TIMEOUT,
        background: bool = False,
    ) -> Result:
        try:
            command = self._start(text, emit, sandbox)
        except (OSError, ValueError) as error:
            cause = f"{reason(error)}: {getattr(error, 'filename', '')}"
            return Result(well_formed(f"The command could not start: {cause}"), "failed")
        try:
            await _wait(command, BACKGROUND_GLIMPSE if background else timeout)
        except asyncio.CancelledError:
            command.stop("by the user")
            await asyncio.wait([command.finished])
            raise Interrupted(_result(command, "interrupted", token_limit)) from None
        result = _result(command, "failed" if command.stop_reason or command.run.exit_code else "ok", token_limit)
        if not command.is_live:
            return result
        command.send_to_background()
        command.finished.add_done_callback(lambda _: self._report(_job_report(command, min(token_limit, 4000) // 4)))
        pids = filter(None, map(sandbox.inner_pid, command.process_ids)) if sandbox else command.process_ids
        follow, stop = shlex.quote(str(command.output.log)), " ".join(map(str, list(pids)[:20]))
        reach = " The user cannot reach its ports: for that, run it unsandboxed." if sandbox else ""
        advice = f"[You will be told when it ends.{reach} Follow it: tail {follow} ; stop it: kill {stop} ]"
        return replace(
            result, text=f"{result.text}\n{advice}", run=result.run and replace(result.run, state="background")
        )

    async def close(self) -> None:
        commands = list(self.live.values())
        for command in commands:
            command.stop("because its session was closed")
        await asyncio.gather(*(command.finished for command in commands), return_exceptions=True)
        if self._unpruned_bytes:
            logs.prune(in_use=())

    def _start(self, text: str, emit: Emit, sandbox: "Sandbox | None") -> "Command":
        from tui_agent.workspace.commands.command import Command

        self.last_number += 1
        while (log := self.log_folder / f"{self.last_number}.log").exists():
            self.last_number += 1
        number = self.last_number
        run = Run(number, text, str(log))
        self.log_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if len(text.encode()) > ARGUMENT_LIMIT:
            script = log.with_suffix(".sh")
            script.write_text(text, encoding="utf-8")
            text = f". {shlex.quote(str(script))}"
        host, environment = Host(), self._environment
        if sandbox:
            host, environment = sandbox.host(), sandbox.environment(environment)
        command = Command(run, emit, self._has_keyboard, self._count_output)
        command.start(Launch(["bash", "-c", text], self.project, environment), host)
        self.live[number] = command
        command.finished.add_done_callback(lambda _: self.live.pop(number))
        return command

    def _count_output(self, size: int) -> None:
        self._unpruned_bytes += size
        if self._unpruned_bytes < logs.PRUNE_EVERY:
            return
        self._unpruned_bytes = 0
        if not logs.prune(in_use={command.output.log for command in self.live.values()}):
            largest = max(self.live.values(), key=lambda command: command.output.received)
            largest.stop(f"because all logs together passed the cap of {byte_size(logs.TOTAL_CAP)}")


def _result(command: "Command", status: Status, token_limit: int) -> Result:
    shown = excerpt(command.output, token_limit)
    text = f"{_outcome(command)}.\n{shown.text}" if shown.text else f"{_outcome(command)}, no output."
    return Result(text, status, run=replace(command.run, sent=shown.ranges))


def _job_report(command: "Command", token_limit: int) -> User:
    shown, run = excerpt(command.output, token_limit), command.run
    outcome = f"was stopped {command.stop_reason}" if command.stop_reason else f"ended (exit code {run.exit_code})"
    text = f"[Background job {run.number}, `{one_line(run.command, 80)}`, {outcome}.]\n{shown.text}"
    return User(text.rstrip(), origin="job", run=replace(run, sent=shown.ranges))


async def _wait(command: "Command", seconds: float) -> None:
    """Until the command is released or the time is up. Typing to the command restarts the clock."""
    while not command.released.is_set() and (left := command.last_typed + seconds - time.monotonic()) > 0:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(left):
                await command.released.wait()


def _outcome(command: "Command") -> str:
    run = command.run
    if command.stop_reason:
        return f"Command was stopped {command.stop_reason}"
    if run.exit_code is None:
        waiting = ", and seems to wait for input" if command.is_waiting else ""
        return f"Command is still running after {duration(run.seconds)}, now as background job {run.number}{waiting}"
    outcome = f"Command {'failed' if run.exit_code else 'succeeded'} (exit code {run.exit_code})"
    return f"{outcome} and left background job {run.number} running" if command.is_live else outcome
