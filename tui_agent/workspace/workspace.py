"""The one door to the project. It trades in plain data and job numbers, so that it could be on another machine."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.changes import Checkpoint, Choice, FileDiff, Preview, Restored
from tui_agent.base.events import Emit, Notice
from tui_agent.base.messages import Attachment, Interrupted, Result, Run, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.project import (
    CONFINED_MODES,
    Document,
    Edit,
    FileError,
    Grants,
    Guarded,
    NamedFile,
    Order,
    Project,
    Proposal,
    Reading,
    Tenancy,
    Visit,
)
from tui_agent.base.terminal import Size
from tui_agent.base.text import well_formed
from tui_agent.workspace.git import Repository
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.project_files import Draft, ProjectFiles
from tui_agent.workspace.sandbox.boundary import Sandbox
from tui_agent.workspace.shell import Shell
from tui_agent.workspace.undo.tracker import Tracker

if TYPE_CHECKING:
    from tui_agent.workspace.undo.archive import Archive


class Workspace:
    def __init__(self, tenancy: Tenancy, emit: Emit) -> None:
        self._state_folder = Path(os.path.realpath(tenancy.state_folder))
        logs = Path(tenancy.state_folder, "logs", tenancy.logs_name)
        self._policy = policy = Policy(tenancy, logs)
        self._files = ProjectFiles(policy)
        self._shell = Shell(policy.project, logs, tenancy)
        self._tracker = Tracker(policy, self._state_folder, tenancy.journal_name, self._shell.environment, emit)
        self._proven: Sandbox | None = None  # Kept across changes of mode, as jobs may be running in it.
        self._outside_work: list[Callable[[], None]] = []
        self._changing_mode = asyncio.Lock()
        self.project = _describe(policy.project)

    async def close(self) -> None:
        try:
            await self._shell.close()
        finally:
            if self._proven:
                self._proven.close()
                self._proven = None
            await self._tracker.close()

    # What is allowed.

    @property
    def mode(self) -> str:
        return self._policy.mode

    async def set_mode(self, mode: str) -> None:
        """A mode that needs the sandbox is refused unless that is seen to work."""
        async with self._changing_mode:
            if mode in CONFINED_MODES and not self._proven:
                from tui_agent.workspace.sandbox.proof import proven_sandbox

                self._proven = await proven_sandbox(self._policy, self._state_folder)
            self._policy.mode, self._files.sandbox = mode, self._proven if mode in CONFINED_MODES else None

    async def grant(self, grants: Grants) -> None:
        if grants != self._policy.grants:
            self._policy.grant(grants)
            if self._proven:
                self._proven.follow_policy()

    async def withhold(self, key: str) -> None:
        """Keeps it from commands, whichever variable it came in."""
        self._shell.hide(key)

    async def secrets_named(self, command: str) -> list[str]:
        return await asyncio.to_thread(self._policy.secrets_named, command, self._shell.environment)

    # Commands.

    async def run(self, order: Order, emit: Emit, report: Callable[[User], None]) -> Result:
        """`report` hears of the command's end if it goes on as a job."""
        sandbox = self._proven if order.must_be_confined else self._files.sandbox if order.call_id else None
        leave = await self._tracker.enter(order.command, may_leave_project=not sandbox or order.unsandboxed)
        try:
            job = await self._shell.start(order, sandbox, emit)
            result = await self._shell.follow(job, order, report)
            if job.command.is_live:
                self._tracker.follow_job(order.command, job.command.finished)
            return result
        finally:
            leave()

    async def needs_approval_to_type(self, visit: Visit) -> Run | None:
        """The job, unless it is confined as the mode wants, or there is nothing to type or to type to."""
        command = self._shell.job_for(visit).command
        if not visit.keys or not command.is_live:
            return None
        return None if command.run.is_confined and self._files.sandbox else command.run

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

    async def read(self, reading: Reading, approved: str = "") -> Result | Guarded:
        return await asyncio.to_thread(self._files.read, reading, approved)

    async def change(
        self, edit: Edit, seen: dict[str, str], approved: str = "", agreed: Proposal | None = None
    ) -> Result | Guarded | Proposal:
        """`seen` has the fingerprint of each file as the model last saw it."""
        draft = await asyncio.to_thread(self._files.draft, edit, seen, agreed.path if agreed else approved)
        if not isinstance(draft, Draft):
            return draft
        proposal = self._files.proposal(draft)
        if agreed and (agreed.path, agreed.before) != (proposal.path, proposal.before):
            raise FileError(f"{agreed.label} changed while waiting for approval, so it was left alone. Read it again.")
        if not agreed and not draft.is_free:
            return proposal
        is_scratch = self._proven and draft.path.is_relative_to(self._proven.temp)
        await self._tracker.ready()
        try:
            await uninterrupted(
                self._tracker.write(None if is_scratch else draft.path, partial(self._files.write, draft))
            )
        except asyncio.CancelledError:
            raise Interrupted(draft.result) from None
        return draft.result

    async def attachments(self, mentions: list[list[str]]) -> list[Attachment | Notice | None]:
        return await asyncio.to_thread(lambda: [self._files.attachment(spellings) for spellings in mentions])

    async def describe(self, mentions: list[tuple[str, ...]]) -> list[NamedFile | None]:
        return await asyncio.to_thread(lambda: [self._files.describe(spellings) for spellings in mentions])

    async def instructions(self) -> list[Document | Notice]:
        return list(self._files.instructions())

    async def skills(self, folders: tuple[str, ...]) -> list[Document | Notice]:
        return list(self._files.skills(folders))

    async def document(self, path: str) -> Document | Notice:
        return self._files.document(Path(path))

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

    async def end_turn(self) -> Checkpoint | None:
        return await self._tracker.end()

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

    @cached_property
    def _archive(self) -> "Archive":
        from tui_agent.workspace.undo.archive import Archive

        return Archive(self._policy.project, self._state_folder)


def _describe(folder: Path) -> Project:
    repository, system = Repository.around(folder), os.uname()
    identity = repository.same_place_in_main_worktree(folder) if repository else folder
    return Project(well_formed(str(folder)), well_formed(str(identity)), f"{system.sysname} {system.machine}")
