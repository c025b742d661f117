"""Takes the steps of a plan. Nothing is destroyed: what is in the way is put aside. Every call here blocks.

First everything that has to go leaves, and then everything that is wanted arrives. So two files can trade places, and
a name can change only its case.
"""

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from tui_agent.base.errors import AgentError, reason
from tui_agent.workspace.files.disk import parent_of, replace_file
from tui_agent.workspace.files.listing import CACHES
from tui_agent.workspace.undo.aside import Aside, move
from tui_agent.workspace.undo.plan import Step
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import LISTED, Version


class Restoration:
    """If it fails midway it can be run again: a file that is already as wanted has no step."""

    def __init__(self, project: Path, label: Callable[[Path], str], aside: Aside) -> None:
        self._project, self._label, self._aside = project, label, aside
        self._in_transit: dict[Path, Path] = {}  # Where each moving file is, by where it was.
        self._modes: dict[Path, int] = {}  # For folders, which must stay open until the end.
        self._readers: dict[Store, Callable[[str], bytes]] = {}
        self._cleanup = contextlib.ExitStack()

    def take(self, steps: list[Step]) -> None:
        """The steps are in the order of their paths."""
        with self._cleanup:
            self._cleanup.callback(self._tidy_up)
            sources = {step.source for step in steps}
            for is_in_a_source in (True, False):  # What is in a folder is put right before the folder moves.
                batch = [step for step in steps if sources.isdisjoint(step.change.path.parents) != is_in_a_source]
                for act, ordered in ((self._lift_source, batch), (self._clear, batch[::-1]), (self._put, batch)):
                    for step in ordered:
                        self._try(act, step)
            self._age_what_is_built([step for step in steps if not step.source])

    def _try(self, act: Callable[[Step], None], step: Step) -> None:
        try:
            self._open_up(step.change.path.parent)
            act(step)
        except OSError as error:
            aside = f" What it has removed so far is in {self._aside.folder}." if self._aside.folder else ""
            cause = f"Cannot restore {self._label(step.change.path)}: {reason(error)}."
            raise AgentError(f"{cause} Fix that, then try again.{aside}") from None

    def _lift_source(self, step: Step) -> None:
        if step.source:
            self._open_up(step.source.parent)
            self._open_up(step.source)
            lifted = self._project / f".tui-agent-moving-{os.urandom(4).hex()}"
            self._open_up(self._project)
            move(step.source, lifted)
            self._in_transit[step.source] = lifted

    def _clear(self, step: Step) -> None:
        path, old, wanted, now = step.change.path, step.change.old, step.change.new, step.now
        if not now or step.is_only_a_mode or path in self._in_transit:
            return
        if now.is_folder:
            self._open_up(path)
            names = os.listdir(path)
            if not names:
                with parent_of(path) as parent:
                    os.rmdir(path.name, dir_fd=parent)
            elif wanted or CACHES.issuperset(names) or (old and old.content != LISTED):
                self._aside.take(path, self._label(path))
        elif _is_overwritten(step):
            self._aside.copy(path, self._label(path))
        else:
            self._aside.take(path, self._label(path))

    def _put(self, step: Step) -> None:
        path, wanted = step.change.path, step.change.new
        if not wanted:
            return
        is_there = bool(step.now) and path not in self._in_transit and (step.is_only_a_mode or _is_overwritten(step))
        if not is_there:
            self._make_way(path, for_a_folder=wanted.content == LISTED)
        if step.source:
            move(self._in_transit[step.source], path)
        elif wanted.is_folder:
            with parent_of(path) as parent, contextlib.suppress(FileExistsError):
                os.mkdir(path.name, 0o700, dir_fd=parent)
        elif wanted.is_link:
            with parent_of(path) as parent:
                os.symlink(self._content(step, wanted), os.fsencode(path.name), dir_fd=parent)
        elif not step.is_only_a_mode or not is_there:
            replace_file(path, self._content(step, wanted), first_mode=0o600)
        if not is_there and not step.source and wanted.inode:
            with contextlib.suppress(PermissionError):
                os.chown(path, wanted.user, wanted.group, follow_symlinks=False)
        old = step.change.old
        if wanted.is_folder:
            self._modes[path] = stat.S_IMODE(wanted.mode)
        elif not wanted.is_link and not (
            is_there and old and old.mode == wanted.mode
        ):  # Else the mode may be the user's.
            _set_mode(path, stat.S_IMODE(wanted.mode))

    def _make_way(self, path: Path, for_a_folder: bool) -> None:
        for place in (*reversed(path.parents), path):
            is_folder = os.path.isdir(place) and not os.path.islink(place)
            if os.path.lexists(place) and not (is_folder and (place != path or for_a_folder)):
                # For a moment, FUSE goes on finding a file that has moved away under another case of its name.
                with contextlib.suppress(FileNotFoundError):
                    self._aside.take(place, self._label(place))
        with parent_of(path, create=True):
            pass

    def _content(self, step: Step, wanted: Version) -> bytes:
        if (store := step.change.stores[1]) not in self._readers:
            self._readers[store] = self._cleanup.enter_context(store.reading())
        return self._readers[store](wanted.content)

    def _open_up(self, folder: Path) -> None:
        """A folder that is read-only must let things in and out for a moment."""
        with contextlib.suppress(OSError):
            status = os.lstat(folder)
            if stat.S_ISDIR(status.st_mode) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                _set_mode(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
                self._modes.setdefault(folder, stat.S_IMODE(status.st_mode))

    def _age_what_is_built(self, steps: list[Step]) -> None:
        """A source file gets today's time, so that it is built again. What was built from it must not look newer."""
        files = (one for one in steps if one.change.new and one.change.new.inode and stat.S_ISREG(one.change.new.mode))
        inside = {self._label(one.change.path): one for one in files if one.change.path.is_relative_to(self._project)}
        for name in next(iter(self._readers)).ignored(self._project, list(inside)) if self._readers else ():
            if wanted := inside[name].change.new:
                os.utime(self._project / name, ns=(wanted.modified_at, wanted.modified_at), follow_symlinks=False)

    def _tidy_up(self) -> None:
        for source, lifted in self._in_transit.items():
            if os.path.lexists(lifted) and os.path.isdir(source.parent) and not os.path.lexists(source):
                move(lifted, source)
            elif os.path.lexists(lifted):
                self._aside.take(lifted, self._label(source))
        for folder in sorted(self._modes, reverse=True):
            with contextlib.suppress(OSError):
                if os.path.isdir(folder):
                    _set_mode(folder, self._modes[folder])


def _is_overwritten(step: Step) -> bool:
    """A file that stays a file keeps its owner and attributes."""
    wanted, now = step.change.new, step.now
    return bool(
        wanted and now and now.is_kept and not step.source and stat.S_ISREG(wanted.mode) and stat.S_ISREG(now.mode)
    )


def _set_mode(path: Path, mode: int) -> None:
    with parent_of(path) as parent:
        if (
            not stat.S_ISLNK((status := os.lstat(path.name, dir_fd=parent)).st_mode)
            and stat.S_IMODE(status.st_mode) != mode
        ):
            os.chmod(path.name, mode, dir_fd=parent)
