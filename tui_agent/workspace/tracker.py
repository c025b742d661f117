"""Works out which files a turn changed, from a snapshot before it and one after."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from tui_agent.errors import AgentError, reason
from tui_agent.events import Emit, Notice, Progress
from tui_agent.messages import Change, Checkpoint
from tui_agent.text import well_formed
from tui_agent.workspace.snapshots import Snapshot, Store

T = TypeVar("T")
CLOCK_SLACK = 0.02  # A file's times come from a coarser clock than ours.
NAMES_KEPT = 20


class Tracker:
    def __init__(self, project: Path, emit: Emit) -> None:
        self._project = project
        self._emit = emit
        self._thread = ThreadPoolExecutor(1)  # Also keeps the snapshots in order.
        self._store: Store | None = None
        self._off_because = "this is a home or root folder" if Path.home().resolve().is_relative_to(project) else ""
        self._is_reported = False
        self._before: asyncio.Future[Snapshot | None] | None = None
        self._began = 0.0
        self._command_times: list[list[float]] = []
        self._written: dict[str, Change] = {}
        self._has_acted = False

    def begin(self, has_jobs: bool) -> None:
        """Starts the first snapshot, which goes on while the model is asked."""
        self._began, self._written, self._has_acted = time.time(), {}, has_jobs
        self._command_times = [[self._began, float("inf")]] if has_jobs else []
        self._before = self._in_thread(Store.take)

    @contextlib.asynccontextmanager
    async def running(self, has_jobs: Callable[[], bool]) -> AsyncIterator[None]:
        """Surrounds anything that may change any file."""
        await self._ready()
        self._command_times.append(times := [time.time(), float("inf")])
        try:
            yield
        finally:
            times[1] = float("inf") if has_jobs() else time.time()

    @contextlib.asynccontextmanager
    async def writing(self, path: Path) -> AsyncIterator[None]:
        """Surrounds a change to one file, which is covered even if it is ignored."""
        await self._ready()
        name = str(path.relative_to(self._project)) if path.is_relative_to(self._project) else str(path)
        old = await self._in_thread(lambda store: store.keep(name))
        yield
        new = await asyncio.shield(self._in_thread(lambda store: store.keep(name)))
        if old is not None and new is not None:
            self._written[name] = Change(self._written[name].old if name in self._written else old, new)

    async def end(self) -> Checkpoint | None:
        """None if the turn ran nothing."""
        if not self._has_acted or not self._before:
            return None
        before = await self._before
        found = await self._in_thread(lambda store: self._compare(store, before)) if before else None
        return found or Checkpoint(problem=self._off_because)

    async def close(self) -> None:
        if self._before:
            await asyncio.wait([self._before])
        self._thread.shutdown()
        if self._store:
            self._store.close()
        self._before = None

    async def _ready(self) -> None:
        self._has_acted = True
        if self._before and not self._before.done():
            self._emit(Progress("Taking a snapshot"))
            await asyncio.wait([self._before])
        if self._off_because and not self._is_reported:
            self._is_reported = True
            self._emit(Notice(f"/undo will not cover files: {self._off_because}."))

    def _compare(self, store: Store, before: Snapshot) -> Checkpoint:
        changes, missed = dict(self._written), []
        if self._command_times:
            after = store.take()
            missed = list(after.left_out)
            for path, change in store.changes(before, after).items():
                if path in changes:  # A command may have changed it before the tool did, or after.
                    change = Change(
                        change.old or changes[path].old, change.new if self._by_us(path) else changes[path].new
                    )
                elif before.leaves_out(path) or after.leaves_out(path) or not self._by_us(path):
                    missed.insert(0, path)
                    continue
                changes[path] = change
        stored = {quote(os.fsencode(path)): change for path, change in changes.items() if change.old != change.new}
        return Checkpoint(store.name, stored, tuple(well_formed(name) for name in missed[:NAMES_KEPT]))

    def _by_us(self, path: str) -> bool:
        """False for a file that changed while no command ran, such as one that the user saved meanwhile."""
        existing = next(one for one in (self._project / path, *(self._project / path).parents) if os.path.lexists(one))
        changed = existing.lstat().st_ctime
        slack = CLOCK_SLACK if changed % 1 else 2  # Some file systems keep whole seconds.
        during_command = any(start - slack <= changed <= end + slack for start, end in self._command_times)
        is_moved_or_gone = changed < self._began or existing != self._project / path
        return during_command or is_moved_or_gone

    def _in_thread(self, work: Callable[[Store], T]) -> asyncio.Future[T | None]:
        def guarded() -> T | None:
            if self._off_because:
                return None
            try:
                self._store = self._store or Store(self._project)
                return work(self._store)
            except (AgentError, OSError) as error:
                self._off_because = reason(error)
                return None

        return asyncio.get_running_loop().run_in_executor(self._thread, guarded)
