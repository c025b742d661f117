"""Works out which files a turn changed, from a snapshot before it and one after."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.events import Emit, Notice, Progress
from tui_agent.base.messages import Change, Checkpoint
from tui_agent.base.text import well_formed
from tui_agent.workspace.checkpoints.snapshots import Snapshot, Store, TooLarge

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
        self._stays_off = bool(self._off_because)
        self._is_reported = False
        self._before: asyncio.Future[Snapshot | None] | None = None
        self._began = 0.0
        self._command_times: list[list[float]] = []  # Each a start and an end.
        self._written: dict[str, Change] = {}
        self._has_acted = False

    def begin(self) -> None:
        """Starts the first snapshot, which goes on while the model is asked."""
        self._began, self._command_times, self._written, self._has_acted = time.time(), [], {}, False
        self._off_because = self._off_because if self._stays_off else ""
        self._before = self._in_thread(Store.take)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Surrounds anything that may change any file. A background job's later changes look like the user's."""
        await self._ready()
        span = [time.time(), math.inf]
        self._command_times.append(span)
        try:
            yield
        finally:
            span[1] = time.time()

    @contextlib.asynccontextmanager
    async def writing(self, path: Path) -> AsyncIterator[None]:
        """Surrounds a change to one file, which is covered even if it is ignored."""
        before = await self._ready()
        name = str(path.relative_to(self._project)) if path.is_relative_to(self._project) else str(path)
        old = await self._in_thread(lambda store: self._version_to_go_back_to(store, before, name))
        yield
        new = await asyncio.shield(self._in_thread(lambda store: store.keep(name)))
        if old is not None and new is not None:
            self._written[name] = Change(old, new)

    async def end(self) -> Checkpoint | None:
        """None if the turn ran nothing."""
        if not self._has_acted or not self._before:
            return None
        before = await self._before
        found = await self._in_thread(lambda store: self._compare(store, before)) if before else None
        self._has_acted = False
        return found or Checkpoint(problem=self._off_because)

    async def so_far(self) -> Checkpoint | None:
        """What the turn that is under way has done. A failure here must not cost that turn its undo."""
        before = await asyncio.shield(self._before) if self._has_acted and self._before else None
        if not before or not self._store:
            return None
        try:
            return await asyncio.wrap_future(self._thread.submit(self._compare, self._store, before))
        except (AgentError, OSError) as error:
            raise AgentError(f"Cannot compare the files just now: {reason(error)}. Try again after the turn.") from None

    async def close(self) -> None:
        if self._before and not self._before.done():
            await asyncio.wait([self._before], timeout=0.2)
            if self._store:
                self._store.abandon()
            await asyncio.wait([self._before])
        self._thread.shutdown()
        if self._store:
            self._store.close()
        self._before = None

    async def _ready(self) -> Snapshot | None:
        self._has_acted = True
        if self._before and not self._before.done():
            self._emit(Progress("Taking a snapshot"))
            await asyncio.wait([self._before])
        if self._off_because and not self._is_reported:
            self._is_reported = True
            self._emit(Notice(f"/undo will not cover files: {self._off_because}."))
        return self._before.result() if self._before else None

    def _version_to_go_back_to(self, store: Store, before: Snapshot | None, name: str) -> str:
        """The file as the user last left it, however the agent has changed it since."""
        now, earlier = store.keep(name), self._written.get(name)
        if earlier and (now == earlier.new or self._by_a_command(name)):
            return earlier.old
        is_in_snapshot = before and not earlier and not before.leaves_out(name) and not name.startswith("/")
        return store.version_in(before, name) if before and is_in_snapshot and self._by_a_command(name) else now

    def _compare(self, store: Store, before: Snapshot) -> Checkpoint:
        changes, missed = dict(self._written), []
        if self._command_times:
            for name in filter(self._by_a_command, list(changes)):
                changes[name] = Change(changes[name].old, store.keep(name))
            after = store.take()
            missed = [name for name in (".git/", *after.left_out) if self._may_have_changed(name)]
            for name, change in store.changes(before, after).items():
                if name in changes:
                    continue
                if before.leaves_out(name) or after.leaves_out(name) or not self._by_a_command(name):
                    missed.insert(0, name)
                else:
                    changes[name] = change
        return Checkpoint(
            store.name,
            {quote(os.fsencode(name)): change for name, change in changes.items() if change.old != change.new},
            tuple(map(well_formed, missed[:NAMES_KEPT])),
            tuple(well_formed(name) for name in before.empty_folders if any(one.startswith(name) for one in changes)),
        )

    def _may_have_changed(self, name: str) -> bool:
        """To be sure about a folder would take a walk through all of it."""
        changed = self._change_time(name)
        return changed is not None and (name.endswith("/") or changed > self._began - CLOCK_SLACK)

    def _by_a_command(self, name: str) -> bool:
        """False for a file that last changed while no command ran, such as one that the user saved meanwhile."""
        if (changed := self._change_time(name)) is None:
            return bool(self._command_times)
        slack = CLOCK_SLACK if changed % 1 else 2  # Some file systems keep whole seconds.
        is_untouched = changed < self._began  # It may have moved with its folder.
        return any(is_untouched or start - slack <= changed <= end + slack for start, end in self._command_times)

    def _change_time(self, name: str) -> float | None:
        try:
            return (self._project / name).lstat().st_ctime
        except OSError:
            return None

    def _in_thread(self, work: Callable[[Store], T]) -> asyncio.Future[T | None]:
        def guarded() -> T | None:
            if self._off_because:
                return None
            try:
                self._store = self._store or Store(self._project)
                return work(self._store)
            except (AgentError, OSError) as error:
                self._off_because, self._stays_off = reason(error), isinstance(error, TooLarge)
                return None

        return asyncio.get_running_loop().run_in_executor(self._thread, guarded)
