"""The one door to the project. It trades in plain data and job numbers, so that it could be on another machine."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.changes import Checkpoint, Choice, FileDiff, Preview, Restored
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Emit, Notice
from tui_agent.base.grants import Grants
from tui_agent.base.messages import Attachment, Interrupted, Result, Run, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import (
    CONFINED_MODES,
    Document,
    Edit,
    FileError,
    Guarded,
    Heeded,
    NamedFile,
    Order,
    Project,
    Proposal,
    Reading,
    Refusal,
    Tenancy,
    Unheeded,
    Visit,
)
from tui_agent.base.terminal import Size
from tui_agent.base.text import well_formed
from tui_agent.workspace import mentions
from tui_agent.workspace.files.disk import fingerprint
from tui_agent.workspace.files.listing import GLANCE
from tui_agent.workspace.git import Repository
from tui_agent.workspace.guest import Ask
from tui_agent.workspace.instruction_files import InstructionFiles
from tui_agent.workspace.picture import picture
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.project_files import FileDraft, ProjectFiles
from tui_agent.workspace.secret_lines import SEARCHES, SecretLines
from tui_agent.workspace.shell import Shell
from tui_agent.workspace.undo.tracker import Tracker

if TYPE_CHECKING:
    from tui_agent.workspace.sandbox.confinement import Confinement
    from tui_agent.workspace.undo.archive import Archive

NO_KEYBOARD = "It was stopped, because it waits for a keyboard and you have none. To change a file, write it."


class Workspace:
    def __init__(self, tenancy: Tenancy, emit: Emit) -> None:
        self._state_folder = Path(os.path.realpath(tenancy.state_folder))
        logs = Path(tenancy.state_folder, "logs", tenancy.logs_name)
        self._policy = policy = Policy(tenancy, logs)
        self._files = ProjectFiles(policy)
        self._secret_lines = SecretLines(policy, self._state_folder)
        self._instructions = InstructionFiles(policy)
        self._shell = Shell(policy.project, logs, tenancy)
        self._tracker = Tracker(policy, self._state_folder, tenancy.journal_name, self._shell.environment, emit)
        self._caches, self._emit = Path(tenancy.cache_folder or tenancy.state_folder, "sandbox"), emit
        self._confinement: Confinement | None = None  # Kept across changes of mode, as jobs may be running in it.
        self._scanned_folders = 0  # Of those that have been open to change.
        self._job_modes: dict[int, str] = {}
        self._outside_work: list[Callable[[], None]] = []
        self._changing_mode = asyncio.Lock()
        self.project = _describe(policy.project)

    async def close(self) -> None:
        try:
            await self._shell.close()
        finally:
            if self._confinement:
                await self._confinement.close()
                self._confinement = None
            await self._tracker.close()

    # What is allowed.

    @property
    def mode(self) -> str:
        return self._policy.mode

    async def set_mode(self, mode: str) -> None:
        """A mode that needs the sandbox is refused unless that is seen to work."""
        async with self._changing_mode:
            if mode in CONFINED_MODES and not self._confinement:
                from tui_agent.workspace.sandbox.confinement import Confinement
                from tui_agent.workspace.sandbox.proof import proven_sandbox

                caches = self._caches / fingerprint(self.project.identity.encode())
                self._confinement = Confinement(
                    await proven_sandbox(self._policy, self._state_folder, caches), self._emit
                )
            self._policy.mode = mode
            self._policy.on_change()
            self._files.sandbox = self._confinement.sandbox if self._confinement and mode in CONFINED_MODES else None

    async def grant(self, grants: Grants) -> None:
        if grants != self._policy.grants:
            self._policy.grant(grants)

    async def rule_for_folder(self, name: str) -> str:
        """The one that makes it count as part of the project."""
        if not os.path.isdir(folder := self._policy.resolve(name)):
            raise UsageError(well_formed(f"Cannot add {folder}: it is not a folder."))
        if Path.home().resolve().is_relative_to(folder):
            raise UsageError(well_formed(f"Cannot add {folder}: it holds your whole home folder. Name one inside it."))
        return well_formed(f"dir:{folder}")

    async def withhold(self, key: str) -> None:
        """Keeps it from commands, whichever variable it came in."""
        self._shell.hide(key)

    async def secrets_named(self, command: str, heeded: Heeded) -> list[str]:
        """For before a command is approved. Like every call that takes `heeded`, it may raise `Unheeded`."""
        await self._check_heeded_by(command, heeded)
        return await asyncio.to_thread(self._policy.secrets_named, command, self._shell.environment)

    # Commands.

    async def run(
        self, order: Order, emit: Emit, report: Callable[[User], None], heeded: Heeded = None, ask: Ask | None = None
    ) -> Result:
        """`report` hears of the command's end if it goes on as a job. `ask` is for the grants that it needs."""
        await self._check_heeded_by(order.command, heeded)
        mode, confinement, guest = order.mode or self.mode, self._confinement, None
        if confinement and self._files.sandbox and ask and not order.unsandboxed:
            guest = await confinement.guest_for(order, ask, self._shell.environment)
        with contextlib.ExitStack() as running:
            async with confinement.admitting(guest) if confinement and guest else contextlib.nullcontext():
                running.callback(await self._before_command(order.command, may_leave_project=not guest))
                if self.mode != mode and ask:
                    raise AgentError(f"Not run: the mode has just changed to {self.mode}. Call it again.")
                job = await self._shell.start(order, self._files.sandbox if ask else None, emit)
            attending = confinement and guest and confinement.attend(guest, job.command)
            result = await self._shell.follow(job, order, report)
            if order.is_guided and job.command.waiting and not job.command.wants_secret:
                result = await job.visit(Visit(job.command.run.number, order.token_limit, stop=True))
                result = replace(result, text=NO_KEYBOARD, status="failed")
            if job.command.is_live:
                self._job_modes[job.command.run.number] = mode
                self._tracker.follow_job(order.command, job.command.finished)
            elif attending:
                await uninterrupted(attending)
        if ask and not guest and mode != "yolo" and SEARCHES.search(order.command):
            text = await asyncio.to_thread(self._secret_lines.left_out_of, result.text, order.command)
            result = replace(result, text=well_formed(text))
        if order.is_guided:
            from tui_agent.workspace.guidance.feedback import after_command

            changed = await self._tracker.just_changed()
            result = await asyncio.to_thread(after_command, result, order.command, changed, self._glance, self._policy)
        return await confinement.explained(result, guest) if confinement and guest else result

    async def wait_for_one_of(self, jobs: list[int], gives_up_on_servers: bool) -> None:
        await self._shell.wait_for_one_of(jobs, gives_up_on_servers)

    async def publish(self, port: int) -> int:
        """Lets this machine reach a server in the sandbox, on the port that is returned."""
        return self._confinement.sandbox.doors.publish(port) if self._confinement else port

    def withdraw_questions(self) -> None:
        if self._confinement:
            self._confinement.withdraw_questions()

    async def needs_approval_to_type(self, visit: Visit) -> Run | None:
        """The job, unless it is confined as the mode wants, or there is nothing to type or to type to."""
        command = self._shell.job_for(visit).command
        if not visit.keys or not command.is_live:
            return None
        is_as_confined = self._job_modes.get(visit.number) in ("plan", self.mode)
        if self.mode == "plan" and not is_as_confined:
            raise Refusal("Not typed: that job can change files, and in plan mode nothing may.")
        return None if command.run.is_confined and self._files.sandbox and is_as_confined else command.run

    async def visit(self, visit: Visit) -> Result:
        leave = await self._tracker.enter(visit.keys)
        try:
            return await self._shell.job_for(visit).visit(visit)
        finally:
            leave()

    async def type(self, number: int, keys: bytes) -> None:
        if command := self._shell.command(number):
            command.type(keys)

    async def resize(self, number: int, size: Size) -> None:
        if command := self._shell.command(number):
            command.resize(size)

    async def stop(self, number: int) -> None:
        if command := self._shell.command(number):
            command.stop("by the user")

    async def release(self, number: int) -> None:
        """Lets the call that waits for it return, and leaves it running as a job."""
        self._shell.release(number)

    # Files. `approved` is the path of a guarded file that the user has let the model read.

    async def read(self, reading: Reading, approved: str = "", heeded: Heeded = None) -> Result | Guarded:
        self._check_heeded([self._policy.project / reading.name], heeded)
        return await asyncio.to_thread(self._files.read, reading, approved)

    async def change(
        self,
        edit: Edit,
        seen: dict[str, str],
        approved: str = "",
        agreed: Proposal | None = None,
        heeded: Heeded = None,
    ) -> Result | Guarded | Proposal:
        """`seen` has the fingerprint of each file as the model last saw it."""
        self._check_heeded([self._policy.project / edit.name], heeded)
        draft = await asyncio.to_thread(self._files.draft, edit, seen, agreed.path if agreed else approved)
        if not isinstance(draft, FileDraft):
            return draft
        proposal = self._files.proposal(draft)
        if agreed and (agreed.path, agreed.before) != (proposal.path, proposal.before):
            raise FileError(f"{agreed.label} changed while waiting for approval, so it was left alone. Read it again.")
        if not agreed and not draft.is_free:
            return proposal
        is_scratch = self._confinement and draft.path.is_relative_to(self._confinement.sandbox.temp)
        await self._tracker.ready()
        try:
            await uninterrupted(
                self._tracker.write(None if is_scratch else draft.path, partial(self._files.write, draft))
            )
        except asyncio.CancelledError:
            raise Interrupted(draft.result) from None
        if edit.guided_task is None:
            return draft.result
        from tui_agent.workspace.guidance.feedback import after_edit

        return await asyncio.to_thread(after_edit, draft, self._glance, self._policy)

    async def rehearse(
        self, edits: list[Edit], seen: dict[str, str], heeded: Heeded
    ) -> tuple[list[Proposal | None], list[Proposal]]:
        """Changes nothing. Each edit's proposal if it would make one, and then each file's."""
        ready = [None if self._unheeded([self._policy.project / edit.name], heeded) else edit for edit in edits]
        return await asyncio.to_thread(self._files.rehearse, ready, seen)

    async def attachments(self, mentions: list[list[str]]) -> list[Attachment | Notice | None]:
        return await asyncio.to_thread(lambda: [self._files.attachment(spellings) for spellings in mentions])

    async def describe(self, mentions: list[tuple[str, ...]]) -> list[NamedFile | None]:
        return await asyncio.to_thread(lambda: [self._files.describe(spellings) for spellings in mentions])

    async def instructions(self) -> list[Document | Notice]:
        return list(self._instructions.opening())

    async def skills(self, folders: tuple[str, ...]) -> list[Document | Notice]:
        return list(self._instructions.skills(folders))

    async def document(self, path: str) -> Document | Notice:
        return self._instructions.document(Path(path))

    async def glimpses(self, message: str) -> tuple[Attachment, ...]:
        from tui_agent.workspace.guidance.glimpses import bearing_on

        return await asyncio.to_thread(lambda: bearing_on(message, self._glance(), self._policy))

    async def picture(self) -> str:
        return await asyncio.to_thread(picture, self._policy)

    async def stamps(self, names: list[str]) -> dict[str, str]:
        return await asyncio.to_thread(self._files.stamps, names)

    async def file_names(self) -> list[str]:
        return await asyncio.to_thread(self._files.names)

    async def create(self, name: str, text: str) -> str:
        return await asyncio.to_thread(self._files.create, name, text)

    # Undo.

    async def begin_turn(self, grants: Grants) -> None:
        """Another instance may have changed the project's rules."""
        await self.grant(grants)
        self._tracker.begin()

    async def begin_outside_work(self) -> None:
        """For code that runs in the agent's own process, and may change any file."""
        self._outside_work.append(await self._tracker.enter())

    async def end_outside_work(self) -> None:
        self._outside_work.pop()()

    async def turn_so_far(self) -> Checkpoint | None:
        return await self._tracker.so_far()

    async def end_turn(self) -> list[Checkpoint]:
        return [checkpoint] if (checkpoint := await self._tracker.end()) else []

    async def recovered(self) -> list[Checkpoint]:
        """Those of an earlier turn, which a lost connection held back."""
        return []

    async def recover_turn(self) -> Checkpoint | None:
        return await self._tracker.recover()

    async def preview(self, checkpoints: Sequence[Checkpoint], backwards: bool) -> Preview:
        return await asyncio.to_thread(self._archive.preview, checkpoints, backwards)

    async def restore(self, checkpoints: Sequence[Checkpoint], backwards: bool, chosen: Sequence[Choice]) -> Restored:
        return await asyncio.to_thread(self._archive.restore, checkpoints, backwards, chosen)

    async def take_back(self, checkpoints: Sequence[Checkpoint], chosen: Sequence[Choice]) -> Restored:
        """The same backwards, with a checkpoint of that, since the turns stay in the session."""
        return await asyncio.to_thread(self._archive.restore, checkpoints, True, chosen, is_recorded=True)

    async def revert(self, checkpoints: Sequence[Checkpoint], diff: FileDiff, hunk: int | None) -> Restored:
        return await asyncio.to_thread(self._archive.revert, checkpoints, diff, hunk)

    async def diffs(self, checkpoints: Sequence[Checkpoint]) -> list[FileDiff]:
        return await asyncio.to_thread(self._archive.diffs, checkpoints)

    def _glance(self) -> list[str]:
        return self._files.names(GLANCE)

    async def _check_heeded_by(self, command: str, heeded: Heeded) -> None:
        if heeded is None:
            return
        paths = mentions.plain_paths_in(command, self._policy.project)
        if mentions.may_change_unnamed_files(command):
            paths += self._instructions.under(paths, await asyncio.to_thread(self._glance))
        self._check_heeded(paths, heeded)

    def _check_heeded(self, paths: list[Path], heeded: Heeded) -> None:
        if documents := self._unheeded(paths, heeded):
            raise Unheeded(documents)

    def _unheeded(self, paths: list[Path], heeded: Heeded) -> tuple[Document, ...]:
        return () if heeded is None else tuple(self._instructions.deeper(paths, heeded))

    async def _before_command(self, command: str, may_leave_project: bool) -> Callable[[], None]:
        if len(self._policy.covered) > self._scanned_folders:
            self._scanned_folders = len(self._policy.covered)
            await self._tracker.ready()
            await self._tracker.just_changed()
        return await self._tracker.enter(command, may_leave_project)

    @cached_property
    def _archive(self) -> "Archive":
        from tui_agent.workspace.undo.archive import Archive

        return Archive(self._policy.project, self._state_folder)


def _describe(folder: Path) -> Project:
    repository, system = Repository.around(folder), os.uname()
    identity = repository.same_place_in_main_worktree(folder) if repository else folder
    return Project(well_formed(str(folder)), well_formed(str(identity)), f"{system.sysname} {system.machine}")
