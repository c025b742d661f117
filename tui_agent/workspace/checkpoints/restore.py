"""Puts files back as a turn found them, or as it left them. Every call here blocks."""

import contextlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote_to_bytes

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.messages import Change, Checkpoint
from tui_agent.base.text import well_formed
from tui_agent.workspace.checkpoints.snapshots import Store
from tui_agent.workspace.files.diffs import unified
from tui_agent.workspace.files.disk import replace_file

LINK = "120000"


@dataclass(frozen=True)
class Version:
    mode: str
    data: bytes


@dataclass(frozen=True)
class Step:
    """One file to change. None is a file that does not exist."""

    path: Path
    name: str
    expected: Version | None
    wanted: Version | None

    @property
    def verb(self) -> str:
        return "delete" if self.wanted is None else "create" if self.expected is None else "change"

    @property
    def contents(self) -> tuple[bytes | None, bytes | None]:
        return self.expected.data if self.expected else None, self.wanted.data if self.wanted else None

    @property
    def diff(self) -> str:
        diff = unified(self.name, *self.contents)
        if self.expected and self.wanted and self.expected.mode != self.wanted.mode:
            return f"{diff}\\ Mode {self.expected.mode[-3:]} became {self.wanted.mode[-3:]}\n"
        return diff


def steps_of(
    checkpoints: Iterable[Checkpoint], project: Path, *, backwards: bool, across_edits: bool = False
) -> list[Step]:
    """What the checkpoints did together, or its opposite. It reaches back past the user's own edits only if asked."""
    changes: dict[str, Change] = {}
    contents: dict[str, bytes] = {}
    for checkpoint in (one for one in checkpoints if one.changes):
        versions = [version for change in checkpoint.changes.values() for version in (change.old, change.new)]
        contents |= Store(project, checkpoint.store).contents(versions)
        for name, change in checkpoint.changes.items():
            earlier = changes.get(name, change)
            joins_up = across_edits or earlier.new.split()[1:] == change.old.split()[1:]
            changes[name] = Change(earlier.old if joins_up else change.old, change.new)

    steps = []
    for quoted, change in sorted(changes.items()):
        name = os.fsdecode(unquote_to_bytes(quoted))
        old, new = (Version(one.split()[0], contents[one]) if one else None for one in (change.old, change.new))
        if old != new:
            steps.append(Step(project / name, well_formed(name), *((new, old) if backwards else (old, new))))
    return steps


def conflicts(steps: list[Step]) -> list[str]:
    """The files that someone has edited since, and those whose place something else has taken."""
    doomed = {step.path for step in steps if step.wanted is None}

    def is_blocked(step: Step) -> bool:
        if step.path.is_dir() and not step.path.is_symlink():
            return bool(step.expected) or any(not one.is_dir() and one not in doomed for one in step.path.rglob("*"))
        if in_the_way := [one for one in step.path.parents if one.is_symlink() or one.is_file()]:
            return not doomed.issuperset(in_the_way[-1:])
        try:
            return _data(step.path) not in step.contents
        except OSError:
            return True

    return [step.name for step in steps if is_blocked(step)]


def apply(steps: list[Step], project: Path, kept_folders: Iterable[str]) -> None:
    """If this fails midway it can be run again: a file that is already as wanted is no conflict."""
    kept = {project, *(project / name for name in kept_folders)}
    for step in sorted(steps, key=lambda step: step.wanted is not None):
        try:
            if step.wanted:
                _put(step.path, step.wanted, bool(step.expected and step.expected.mode == step.wanted.mode))
            else:
                _remove(step.path, kept)
        except OSError as error:
            raise AgentError(f"Cannot restore {step.name}: {reason(error)}. Fix that, then try again.") from None


def _data(path: Path) -> bytes | None:
    if path.is_symlink():
        return os.readlink(os.fsencode(path))  # Path would tidy the target.
    return path.read_bytes() if path.is_file() else None


def _put(path: Path, version: Version, is_same_mode: bool) -> None:
    if path.is_symlink() or (version.mode == LINK and path.is_file()):
        path.unlink()
    for folder, _, _ in os.walk(path, topdown=False):  # Only empty ones are left by now.
        Path(folder).rmdir()
    if version.mode == LINK:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.symlink(version.data, os.fsencode(path))
        return
    # A file that is there keeps its mode, unless the turn changed that.
    replace_file(path, version.data, None if path.exists() and is_same_mode else stat.S_IMODE(int(version.mode, 8)))


def _remove(path: Path, kept: set[Path]) -> None:
    """Also removes the folders that this leaves empty, up to the first that is kept."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
    if not kept.isdisjoint(path.parents):
        with contextlib.suppress(OSError):
            for folder in takewhile(lambda folder: folder not in kept, path.parents):
                folder.rmdir()
