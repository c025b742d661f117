"""A session's commands."""

import asyncio
import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base import programs
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.events import Emit
from tui_agent.base.files import WHERE_TO_WRITE
from tui_agent.base.messages import Result, Run, User
from tui_agent.base.project import Order, Tenancy, Visit
from tui_agent.base.text import byte_size
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.command import Command
from tui_agent.workspace.commands.job import Job
from tui_agent.workspace.commands.spawner import Spawner
from tui_agent.workspace.commands.terminal import Launch
from tui_agent.workspace.network import listening

if TYPE_CHECKING:
    from tui_agent.workspace.sandbox.boundary import Sandbox

BACKGROUND_GLIMPSE = 0.5  # Long enough to see a server fail to start.
ARGUMENT_LIMIT = 100_000  # Linux refuses one argument over 128 kB.
REPORT_TOKENS = 2000
LONGEST_WAIT = 3600  # Seconds for a job that the model waits for.
SERVERS_REST, BUSY = 2, 0.1  # Seconds. A server is a job that listens, and in the first works for less than the second.
PAGERS = ("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER", "AWS_PAGER", "BAT_PAGER", "PSQL_PAGER")
EDITORS = ("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
UNATTENDED = dict.fromkeys(PAGERS, "cat") | dict.fromkeys(EDITORS, "true") | {"LESS": "-F", "TERM": "xterm-256color"}
USERS_OWN = (*EDITORS, "LESS", "TERM")  # Not the pagers: the model would see only the pages that the user looked at.
# Options, and words to run first. With job control the shell would go on without an editor that is suspended.
NO_JOB_CONTROL: dict[str, tuple[tuple[str, ...], str]] = {"bash": ((), "set +m; "), "zsh": (("+m",), "")}
Report = Callable[[User], None]


class Shell:
    def __init__(self, project: Path, log_folder: Path, tenancy: Tenancy) -> None:
        self._project, self._log_folder, self._has_keyboard = project, log_folder, tenancy.has_keyboard
        self._last_number = tenancy.last_command
        self._jobs: dict[int, Job] = {}  # Those that are live, or ever were in the background.
        self._reports: dict[asyncio.Task[None], Command] = {}
        self._spawner: Spawner | None = None
        self._unpruned_bytes = 0
        self.environment = dict(os.environ) | UNATTENDED
        if self.environment.get("SHLVL", "0") == "0":  # Or under ssh, each bash would take the time to read .bashrc.
            self.environment["SHLVL"] = "1"
        for name in ("AGENT_API_KEY", "COLUMNS", "LINES"):
            self.environment.pop(name, None)

    def hide(self, secret: str) -> None:
        """Keeps a key from commands, whichever variable it came in."""
        if secret:
            self.environment = {name: value for name, value in self.environment.items() if value.strip() != secret}

    def command(self, number: int) -> Command | None:
        return job.command if (job := self._jobs.get(number)) else None

    def release(self, number: int) -> None:
        if job := self._jobs.get(number):
            job.release()

    async def start(self, order: Order, sandbox: "Sandbox | None", emit: Emit) -> Job:
        self._last_number += 1
        while os.path.exists(log := self._log_folder / f"{self._last_number}.log"):
            self._last_number += 1
        try:
            is_confined = not order.unsandboxed if sandbox else None
            run = Run(self._last_number, order.command, str(log), is_confined=is_confined, size=order.size)
            launch = await self._launch(order, log, None if order.unsandboxed else sandbox)
            launch = replace(launch, environment={**launch.environment, listening.MARKER: self._name_of(run.number)})
            command = Command(run, launch, order.call_id, emit, self._count_output)
        except (OSError, ValueError) as error:
            path = str(getattr(error, "filename", ""))
            advice = WHERE_TO_WRITE if Path(path) in (log, *log.parents) else ""
            raise AgentError(f"The command could not start: {reason(error)}: {path} {advice}".strip()) from None
        self._jobs[run.number] = Job(command, is_users=not order.call_id, has_keyboard=self._has_keyboard)
        return self._jobs[run.number]

    async def follow(self, job: Job, order: Order, report: Report) -> Result:
        """`report` hears of its end, if that comes later and while no call is waiting for it."""
        try:
            return await job.watch(
                BACKGROUND_GLIMPSE if order.background else order.timeout, order.token_limit, order.is_for_script
            )
        finally:
            if job.is_end_told:
                del self._jobs[job.command.run.number]
            else:
                self._reports[task := asyncio.create_task(_report_end(job, order.token_limit, report))] = job.command
                task.add_done_callback(self._reports.pop)

    def job_for(self, visit: Visit) -> Job:
        """Refuses a visit that cannot be made."""
        if not (job := self._jobs.get(visit.number)):
            live = ", ".join(str(one.run.number) for one in self._live()) or "none"
            raise AgentError(f"There is no job {visit.number}. Running now: {live}.")
        if visit.keys and job.command.wants_secret:
            raise AgentError("It waits for a password, which only the user can type. Tell them, or stop it.")
        return job

    async def wait_for_one_of(self, numbers: list[int], gives_up_on_servers: bool) -> None:
        """Until one has ended and been reported. A server never does."""
        waiting = {number: job.command.finished for number in numbers if (job := self._jobs.get(number))}
        before: dict[int, listening.Activity] = {}
        for _ in range(LONGEST_WAIT // SERVERS_REST):
            suspects = waiting if gives_up_on_servers else ()
            now = {number: await asyncio.to_thread(listening.activity_of, self._name_of(number)) for number in suspects}
            resting = [
                n for n, old in before.items() if old.ports & now[n].ports and now[n].seconds - old.seconds < BUSY
            ]
            if len(resting) == len(waiting):
                return
            patience = SERVERS_REST if gives_up_on_servers else None
            if ended := (await asyncio.wait(waiting.values(), timeout=patience, return_when="FIRST_COMPLETED"))[0]:
                reports = [task for task, command in self._reports.items() if command.finished in ended]
                await asyncio.shield(asyncio.gather(*reports))
                return
            before = now

    async def close(self) -> None:
        for command in self._live():
            command.stop("because its session was closed")
        await asyncio.gather(*(command.finished for command in self._live()), *self._reports, return_exceptions=True)
        if self._spawner:
            self._spawner.close()
            self._spawner = None
        if self._unpruned_bytes:
            logs.prune(self._log_folder.parent, in_use=())

    async def _launch(self, order: Order, log: Path, sandbox: "Sandbox | None") -> Launch:
        text = order.command
        self._project.stat()
        self._log_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if len(text.encode()) > ARGUMENT_LIMIT:
            log.with_suffix(".sh").write_text(text, encoding="utf-8")
            text = f". {shlex.quote(str(log.with_suffix('.sh')))}"
        if not (bash := programs.find("bash")):
            raise AgentError("The command could not start: bash is not installed.")
        if sandbox:
            return await sandbox.launch([bash, "-c", text], self.environment)
        if not self._spawner or not self._spawner.is_alive:
            if self._spawner:
                self._spawner.close()
            self._spawner = Spawner()
        if not order.size:
            return Launch([bash, "-c", text], self._project, self.environment, self._spawner)
        own = {name: os.environ[name] for name in USERS_OWN if name in os.environ}
        environment = {name: value for name, value in self.environment.items() if name not in USERS_OWN} | own
        return Launch(_in_users_shell(text, bash), self._project, environment, self._spawner)

    def _name_of(self, number: int) -> str:
        return f"{self._log_folder.name}-{number}"

    def _live(self) -> list[Command]:
        return [job.command for job in self._jobs.values() if job.command.is_live]

    def _count_output(self, size: int) -> None:
        self._unpruned_bytes += size
        if self._unpruned_bytes < logs.PRUNE_EVERY:
            return
        self._unpruned_bytes = 0
        if not logs.prune(self._log_folder.parent, in_use={command.output.log for command in self._live()}):
            largest = max(self._live(), key=lambda command: command.output.received)
            largest.stop(f"because all logs together passed the cap of {byte_size(logs.TOTAL_CAP)}")


def _in_users_shell(text: str, bash: str) -> list[str]:
    shell = Path(os.getenv("SHELL", ""))
    if not (programs.is_trusted(shell) and os.access(shell, os.X_OK)) or shell.name in ("nologin", "false"):
        shell = Path(bash)
    if shell.name in ("sh", "dash", "ash"):  # These would go on to a prompt at Ctrl+C.
        return [str(shell), "-c", text]
    options, prefix = NO_JOB_CONTROL.get(shell.name, ((), ""))
    return [str(shell), *options, "-i", "-c", prefix + text]


async def _report_end(job: Job, token_limit: int, report: Report) -> None:
    await asyncio.wait([job.command.finished])
    while job.is_watched:
        await asyncio.sleep(0.005)
    if not job.is_end_told:
        report(await job.report(min(token_limit // 2, REPORT_TOKENS)))
