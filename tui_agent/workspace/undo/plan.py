"""Turns changes into the steps that would make them, given the files as they are now. Every call here blocks."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tui_agent.base.changes import Checkpoint, Choice
from tui_agent.base.text import one_line, well_formed
from tui_agent.workspace.files.disk import as_on_disk, open_regular
from tui_agent.workspace.files.listing import CACHES
from tui_agent.workspace.git import object_id
from tui_agent.workspace.undo.aside import Aside
from tui_agent.workspace.undo.birth import is_only_copy_from_before
from tui_agent.workspace.undo.journal import FOREVER, Span
from tui_agent.workspace.undo.net_changes import NetChange, folder_of
from tui_agent.workspace.undo.scanner import LARGEST_FILE
from tui_agent.workspace.undo.version import LISTED, UNKEPT, Version, decoded

NOTES = {"agent": "", "command": "*", "unknown": "may be someone else's doing"}
EDITED, MOVED_IN, LAST_TRACE = "changed since", "moved here, and from where is not known", "may hold what has no copy"
ARCHIVE = re.compile(r"\.(t?[gx]z|bz2|zst|zip|7z|tar|gpg|age)$")
NAMES_SHOWN = 20


@dataclass
class Step:
    change: NetChange  # Its `new` is what is wanted.
    now: Version | None
    is_edited: bool = False  # What is there is not what the turn left.
    source: Path | None = None  # Where what is wanted is now, if it was moved or put aside.
    doubt: str = ""  # Why what is there may be all that the user has of something.
    is_carried: bool = False  # It is another step's source, and nothing takes its place.

    @property
    def is_only_a_folder(self) -> bool:
        """It is made or removed, and what is in it has steps of its own."""
        old, new = self.change.old, self.change.new
        return not (old and new) and (old or new or Version(0, "")).content == LISTED

    @property
    def is_only_a_mode(self) -> bool:
        return bool(self.now and self.change.new and self.now.has_content_of(self.change.new))


class Plan:
    def __init__(self, changes: list[NetChange], label: Callable[[Path], str], aside: Aside, turns: Span) -> None:
        self._label, self._turns = label, turns
        self._lacking = _lacking(changes)
        steps = [Step(change, version_at(change.path)) for change in changes]
        self._doomed = {step.change.path for step in steps if step.change.old}
        for step in steps:
            step.is_edited = self._is_edited(step)
        self.steps = [step for step in steps if not _is_as_wanted(step)]
        self._find_moves(aside)
        self._sources = {step.source for step in self.steps}
        self.lost = [step for step in self.steps if not self._can_be_had(step)]
        self.steps = [step for step in self.steps if self._can_be_had(step)]
        for step in self.steps:
            if not step.is_carried and not step.is_only_a_mode and self._has_changed_inside(step):
                step.is_edited = True
        self._find_doubts()

    def choices(self) -> dict[Choice, Step]:
        """A folder is listed only if nothing inside it is."""
        above = {folder for step in self.steps for folder in step.change.path.parents}
        shown = (
            one for one in self.steps if not one.is_carried and not (one.is_only_a_folder and one.change.path in above)
        )
        return {self._choice(step): step for step in shown}

    def remarks(self, checkpoints: Sequence[Checkpoint], project: Path) -> Iterator[str]:
        if any(choice.note == NOTES["command"] for choice in self.choices()):
            yield "* Changed while a command ran, so it could also be your own doing."
        lost = [self._name(step.change.path, step.change.new) for step in self.lost]
        altered = (one for one in self.steps if one.source and not _has_content(one.source, one.change.new))
        lost += [f"the changes to {self._name(one.change.path, None)}" for one in altered]
        planned = {one.change.path for one in (*self.steps, *self.lost)} - self._sources
        partly = {folder for path in planned for folder in path.parents}
        for checkpoint in checkpoints:
            folder, spans = (
                folder_of(checkpoint, project) if checkpoint.unlisted else project,
                [Span(*one) for one in checkpoint.spans],
            )
            for path in (folder / decoded(name) for name in checkpoint.unlisted):
                is_told = path in planned or (checkpoint.lasting and path == folder / ".git")
                if not is_told and _changed_during(path, spans, path in self._sources):
                    lost.append(f"{'any other change in ' * (path in partly)}{self._name(path, None)}/")
        if lost := list(dict.fromkeys(lost)):
            more = f" and {len(lost) - NAMES_SHOWN:,} more" if len(lost) > NAMES_SHOWN else ""
            yield f"Cannot be restored, as no copy was kept: {', '.join(lost[:NAMES_SHOWN])}{more}"
        if vague := dict.fromkeys(name for checkpoint in checkpoints for name in checkpoint.not_covered or ()):
            yield f"Not covered, if changed: {', '.join(vague)}"
        yield from (sentence for checkpoint in checkpoints for sentence in checkpoint.lasting)
        yield from {f"Files were not covered: {one.problem}." for one in checkpoints if one.problem}

    def _choice(self, step: Step) -> Choice:
        change, name = step.change, self._name(step.change.path, step.change.new or step.now)
        if step.source and step.source in self._doomed:
            label = f"move    {self._name(step.source, change.new)} → {name}"
        elif step.is_only_a_mode and change.new:
            label = f"chmod   {name} to {stat.S_IMODE(change.new.mode):o}"
        else:
            label = f"{'delete' if not change.new else 'change' if step.now else 'create'}  {name}"
        doubt = EDITED if step.is_edited else step.doubt
        return Choice(label, doubt or NOTES[change.author], not doubt and change.author != "unknown")

    def _name(self, path: Path, version: Version | None) -> str:
        return one_line(well_formed(self._label(path)), 300) + ("/" if version and version.is_folder else "")

    def _is_edited(self, step: Step) -> bool:
        change, now = step.change, step.now
        if blocker := next((one for one in change.path.parents if os.path.islink(one) or os.path.isfile(one)), None):
            return bool(change.old) or blocker not in self._doomed
        if now and now.is_folder and change.new and not change.new.is_folder:  # What is in it must all be going.
            inside = (Path(folder, name) for folder, _, names in os.walk(change.path) for name in names)
            is_empty_by_then = all(path in self._doomed or not CACHES.isdisjoint(path.parts) for path in inside)
            return not is_empty_by_then and not (change.old and change.old.is_folder and not change.old.is_kept)
        return not (now.has_content_of(change.old) if now and change.old else not now and not change.old)

    def _has_changed_inside(self, step: Step) -> bool:
        old = step.change.old
        return bool(
            old
            and old.is_folder
            and not old.is_kept
            and _changed_during(step.change.path, [Span(self._turns.end + 1, FOREVER)])
        )

    def _find_moves(self, aside: Aside) -> None:
        """A move keeps a file's size and time, and on one disk its inode too."""
        leaving: dict[object, list[Step]] = {}
        for step in self.steps:
            if (
                (old := step.change.old)
                and old.inode
                and old.content != LISTED
                and not step.is_edited
                and not step.is_only_a_mode
            ):
                for key in (old.inode, old.modified_at):
                    leaving.setdefault(key, []).append(step)
        taken: set[Path] = set()
        for step in self.steps:
            if not (wanted := step.change.new) or wanted.content == LISTED or step.is_only_a_mode:
                continue
            candidates = (*leaving.get(wanted.inode, ()), *leaving.get(wanted.modified_at, ())[:50])
            source = next(
                (one for one in candidates if one.change.path not in taken and self._is_moved(one, step)), None
            )
            if source:
                taken.add(source.change.path)
                step.source, source.is_carried = source.change.path, not source.change.new
            elif not wanted.is_kept:
                earlier = aside.earlier(self._label(step.change.path))
                step.source = next(
                    (path for path in earlier if (one := version_at(path)) and one.has_content_of(wanted)), None
                )

    def _is_moved(self, source: Step, target: Step) -> bool:
        here, wanted = source.change.old, target.change.new
        if not here or not wanted:
            return False
        path, is_same_inode = source.change.path, here.inode == wanted.inode
        if not here.has_content_of(wanted):  # With no copy to be had, the file as it now is must do.
            return is_same_inode and not wanted.is_kept and is_only_copy_from_before(path, self._turns.start)
        is_namesake, is_as_old = path.name == target.change.path.name, here.modified_at == wanted.modified_at
        return is_namesake + is_as_old + is_same_inode >= 2 if here.is_folder else is_as_old

    def _find_doubts(self) -> None:
        """The turn cannot have made a file that is older than it."""
        restored = {one.change.new.inode for one in self.steps if one.change.new}
        for step in (one for one in self.steps if self._turns.start and one.change.path not in self._sources):
            path, old = step.change.path, step.change.old
            if not old or old.content == LISTED or step.is_only_a_mode or old.inode in restored:
                continue
            inside = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
            if any(is_only_copy_from_before(one, self._turns.start) for one in (inside if old.is_folder else [path])):
                step.doubt = MOVED_IN
            elif self.lost and not step.change.new and ARCHIVE.search(path.name):
                step.doubt = LAST_TRACE

    def _can_be_had(self, step: Step) -> bool:
        wanted = step.change.new
        is_stored = wanted and wanted.is_kept and wanted.content not in self._lacking
        return bool(not wanted or step.source or step.is_only_a_mode or is_stored)


def version_at(path: Path) -> Version | None:
    """None also for a file that is reached through a link, or only under another spelling."""
    try:
        if os.path.realpath(path.parent) != str(path.parent) or as_on_disk(path) != path:
            return None
        version = Version.of(os.lstat(path), UNKEPT)
    except OSError:
        return None
    try:
        if version.is_link:
            return version._replace(content=object_id(os.readlink(os.fsencode(path))))
        if version.is_folder or version.size > LARGEST_FILE:
            return version._replace(content=LISTED) if version.is_folder else version
        with open_regular(path) as file:
            return version._replace(content=object_id(file.read()))
    except OSError:
        return version


def _is_as_wanted(step: Step) -> bool:
    old, wanted = step.change.old, step.change.new
    if not step.now or not wanted:
        return not step.now and not wanted
    has_its_mode = wanted.is_link or step.now.mode == wanted.mode or not old or old.mode == wanted.mode
    return step.is_only_a_mode and has_its_mode


def _has_content(path: Path, wanted: Version | None) -> bool:
    """Only what has no copy can be moved back without it."""
    return (
        not wanted
        or wanted.is_kept
        or wanted.is_folder
        or bool((now := version_at(path)) and now.has_content_of(wanted))
    )


def _lacking(changes: list[NetChange]) -> set[str]:
    wanted = sorted(
        (
            (change.stores[1], change.new.content)
            for change in changes
            if change.new and change.new.content not in (LISTED, UNKEPT)
        ),
        key=lambda one: one[0].folder,
    )
    return {one for store, group in groupby(wanted, lambda one: one[0]) for one in store.lacking(c for _, c in group)}


def _changed_during(top: Path, spans: list[Span], was_moved: bool = False) -> bool:
    """Whether anything in a folder did, apart from caches and the index, which `git status` rewrites."""

    def is_changed(path: str) -> bool:
        clock = "st_mtime_ns" if was_moved else "st_ctime_ns"  # A move to another disk renews the second.
        return os.path.lexists(path) and any(span.holds(getattr(os.lstat(path), clock)) for span in spans)

    for folder, folders, files in os.walk(top):
        caches = [name for name in folders if name in CACHES or name == ".cache"]
        folders[:] = [name for name in folders if name not in caches]
        is_gits = ".git" in Path(folder).parts
        if any(is_changed(f"{folder}/{name}") for name in files if not (is_gits and name == "index")):
            return True
        is_explained = (
            folder == str(top) or "index" in files
            if is_gits
            else any(is_changed(f"{folder}/{name}") for name in caches)
        )
        if not is_explained and any(span.holds(os.lstat(folder).st_mtime_ns) for span in spans):
            return True
    return False
