"""Decides when to look at the files during a turn, and does the looking in a thread of its own."""

import asyncio
import contextlib
import errno
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tui_agent.base.changes import Checkpoint
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.events import Emit, Notice, Progress
from tui_agent.base.files import WHERE_TO_WRITE
from tui_agent.base.pacing import Ration
from tui_agent.workspace import mentions
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.undo.aside import delete_old
from tui_agent.workspace.undo.journal import HEARTBEAT, Span, turns_in
from tui_agent.workspace.undo.scanner import TooLarge
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.watch import Watch

T = TypeVar("T")
SHORTEST_PAUSE = 0.1  # Between looks. What happens within one pause is told apart by the files' times.


class Tracker:
    def __init__(
        self, policy: Policy, state_folder: Path, name: str, environment: Mapping[str, str], emit: Emit
    ) -> None:
        self._policy, self._name, self._environment, self._emit = policy, name, environment, emit
        self._stores, self._asides = state_folder / "snapshots", state_folder / "undone"
        self._thread = ThreadPoolExecutor(1)  # Also keeps the work in order.
        self._watch: Watch | None = None
        is_home = Path.home().resolve().is_relative_to(policy.project)
        self._off_because, self._stays_off = "this is a home or root folder" if is_home else "", is_home
        self._is_reported = self._has_acted = False
        self._first_scan: asyncio.Future[None] | None = None
        self._ration = Ration(SHORTEST_PAUSE)
        self._next_look: asyncio.TimerHandle | None = None
        self._heartbeat: asyncio.TimerHandle | None = None
        self._open_spans: list[Span] = []

    def begin(self) -> None:
        """Starts the first scan, which goes on while the model is asked."""
        self._has_acted, self._off_because = False, self._off_because if self._stays_off else ""
        self._first_scan = self._in_thread(Watch.begin)

    async def enter(self, command: str = "", may_leave_project: bool = False) -> Callable[[], None]:
        """Comes before anything that may change any file. Call what it returns once that is over."""
        await self.ready()
        if not self._ration.wait:  # So that what the user has just saved is not taken for the command's work.
            await self._in_thread(Watch.look)
        signs = (mentions.WRITES, *[mentions.MAY_LEAVE_THE_FOLDER] * may_leave_project)
        if any(sign.search(command, 0, mentions.LONGEST) for sign in signs):
            await self._in_thread(lambda watch: watch.follow_what_is_named(command))
        return self._open_span(command, is_job=False)

    def follow_job(self, command: str, finished: asyncio.Future[Any]) -> None:
        close = self._open_span(command, is_job=True)
        finished.add_done_callback(lambda _: close())

    async def write(self, path: Path | None, write: Callable[[], None]) -> None:
        """Calls `write` in a thread, once `ready`. That one file is covered wherever it is, unless it is not named."""
        names = await self._in_thread(lambda watch: watch.before_write(path) if path else [])
        await asyncio.get_running_loop().run_in_executor(self._thread, self._write, write)
        await self._in_thread(lambda watch: watch.after_write(names or []))

    async def just_changed(self) -> list[str]:
        """The files that the turn has changed since they were last looked at."""
        self._cancel_next_look()
        return await self._in_thread(Watch.look) or []

    async def so_far(self) -> Checkpoint | None:
        """A failure here must not cost the turn its undo."""
        if not self._has_acted or not self._watch or self._off_because:
            return None
        try:
            return await asyncio.wrap_future(self._thread.submit(_as_of_now, self._watch))
        except (AgentError, OSError) as error:
            raise AgentError(f"Cannot compare the files just now: {reason(error)}. Try again after the turn.") from None

    async def end(self) -> Checkpoint | None:
        """None if the turn ran nothing."""
        self._cancel_next_look()
        has_acted, self._has_acted, self._open_spans = self._has_acted, False, []
        return (await self._in_thread(_at_the_end) or Checkpoint(problem=self._off_because)) if has_acted else None

    async def recover(self) -> Checkpoint | None:
        """What the session's last turn did, if its agent was killed before the turn ended."""

        def recover() -> Checkpoint | None:
            paths = sorted(self._stores.glob(f"*/{self._name}.journal"), key=lambda path: path.stat().st_mtime)
            turns = turns_in(paths[-1]) if paths else []
            if not turns or turns[-1].is_over or not paths[-1].with_suffix(".scan").exists():
                return None
            watch = Watch(Path(turns[-1].folder), self._policy, Store(paths[-1].parent), self._name, self._environment)
            with contextlib.closing(watch):
                watch.resume(turns[-1])
                return _at_the_end(watch)

        with contextlib.suppress(AgentError, OSError):
            return await asyncio.wrap_future(self._thread.submit(recover))
        return None

    async def close(self) -> None:
        self._cancel_next_look()
        self._open_spans = []
        if self._heartbeat:
            self._heartbeat.cancel()
        if self._first_scan and not self._first_scan.done():
            await asyncio.wait([self._first_scan], timeout=0.2)
            self._off_because = "the session was closed"
            if self._watch:
                self._watch.scanner.is_abandoned = True
        self._thread.shutdown()
        if self._watch:
            self._watch.close()
            self._watch = None

    async def ready(self) -> None:
        self._has_acted = True
        if self._first_scan and not self._first_scan.done():
            self._emit(Progress("Taking a snapshot"))
            await asyncio.wait([self._first_scan])
        if self._off_because and not self._is_reported:
            self._is_reported = True
            self._emit(Notice(f"Undo will not cover files: {self._off_because}."))

    def _write(self, write: Callable[[], None]) -> None:
        """The times that it leaves on the file and its folder may be all that dates a command's move or deletion."""
        watch = None if self._off_because else self._watch
        span = watch and watch.open_span("")
        try:
            write()
        finally:
            if watch and span:
                watch.close_span(span)

    def _open_span(self, command: str, is_job: bool) -> Callable[[], None]:
        if not (watch := self._watch) or self._off_because:
            return lambda: None
        self._open_spans.append(span := watch.open_span(command, is_job))
        self._heartbeat = self._heartbeat or asyncio.get_running_loop().call_later(HEARTBEAT, self._beat)

        def close() -> None:
            if span in self._open_spans:  # A job may outlast the turn.
                self._open_spans.remove(span)
                watch.close_span(span)
                self._cancel_next_look()
                self._look_soon()

        return close

    def _beat(self) -> None:
        self._heartbeat = None
        if self._open_spans and self._watch:
            self._watch.journal.now()
            self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT, self._beat)

    def _look_soon(self) -> None:
        """While the model is asked, so that what happens after a command is kept apart from what it did."""
        if self._ration.wait:
            self._next_look = asyncio.get_running_loop().call_later(self._ration.wait, self._look_soon)
        else:
            self._ration.spend(self._watch.scanner.walk_seconds if self._watch else 0)
            self._in_thread(Watch.look)

    def _cancel_next_look(self) -> None:
        if self._next_look:
            self._next_look.cancel()
            self._next_look = None

    def _in_thread(self, work: Callable[[Watch], T]) -> asyncio.Future[T | None]:
        def guarded() -> T | None:
            if self._off_because:
                return None
            try:
                if not self._watch:
                    delete_old(self._asides)
                    store = Store.for_project(self._stores, self._policy.project)
                    self._watch = Watch(self._policy.project, self._policy, store, self._name, self._environment)
                return work(self._watch)
            except (AgentError, OSError) as error:
                is_unwritable = getattr(error, "errno", None) in (errno.EACCES, errno.EROFS, errno.ENOSPC)
                self._off_because = reason(error) + f". {WHERE_TO_WRITE.rstrip('.')}" * is_unwritable
                self._stays_off = isinstance(error, TooLarge)
                return None
            finally:
                if work in (Watch.begin, Watch.look) and self._watch:
                    self._ration.spend(self._watch.scanner.walk_seconds)

        return asyncio.get_running_loop().run_in_executor(self._thread, guarded)


def _as_of_now(watch: Watch) -> Checkpoint:
    if watch.spans:
        watch.look()
    return watch.checkpoint()


def _at_the_end(watch: Watch) -> Checkpoint:
    checkpoint = _as_of_now(watch)
    watch.journal.write("end")
    watch.spans = []
    return checkpoint
