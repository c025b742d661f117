"""What several checkpoints did together, in either format. Every call here blocks."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tui_agent.base.changes import Author, Change, Checkpoint
from tui_agent.base.data import data
from tui_agent.base.errors import AgentError
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import LISTED, Version, as_text, decoded, is_same
from tui_agent.workspace.undo.watch import joined


@data
class NetChange:
    path: Path
    old: Version | None
    new: Version | None
    author: Author
    stores: tuple[Store, Store]  # Those that hold the old content and the new.

    def reversed(self) -> "NetChange":
        return replace(self, old=self.new, new=self.old, stores=(self.stores[1], self.stores[0]))


def net_changes(
    checkpoints: Sequence[Checkpoint], project: Path, stores: Path, across_edits: bool = False
) -> list[NetChange]:
    """It reaches back past someone else's edits only if asked."""
    found: dict[Path, tuple[Change, Store, Store]] = {}
    known = {one.store: Store(stores / Path(one.store).name) for one in checkpoints}
    for checkpoint in (one for one in checkpoints if one.changes):
        folder, store = folder_of(checkpoint, project), known[checkpoint.store]
        for name, change in _with_folders(checkpoint):
            earlier, first_store, _ = found.get(folder / name, (None, store, store))
            whole = Change(earlier.old, change.new) if earlier and across_edits else joined(earlier, change)
            found[folder / name] = whole, store if whole is change else first_store, store
    changes = (
        NetChange(path, Version.parse(change.old), Version.parse(change.new), change.author, (first, last))
        for path, (change, first, last) in sorted(found.items())
    )
    return [change for change in changes if not is_same(change.old, change.new)]


def folder_of(checkpoint: Checkpoint, project: Path) -> Path:
    """Where the turn ran, even if that is not the project now. Only a folder that was renamed is followed."""
    if os.path.isdir(folder := Path(decoded(checkpoint.folder))):
        return folder
    if os.path.isdir(project) and project.stat().st_ino == checkpoint.inode:
        return project
    raise AgentError(f"That turn ran in {folder}, which is gone. Put the folder back there, then try again.")


def _with_folders(checkpoint: Checkpoint) -> Iterator[tuple[str, Change]]:
    """Format version 1 has no folders. Those above a new file count as new, and so go if they are left empty."""
    changes = {decoded(name): change for name, change in checkpoint.changes.items()}
    if checkpoint.not_covered is not None:
        older = [
            Path(name) for name in (*(checkpoint.empty_folders or ()), *(n for n, one in changes.items() if one.old))
        ]
        known = {folder for path in older for folder in (path, *path.parents)} | {Path()}
        new = (Path(name) for name, change in changes.items() if not change.old and not os.path.isabs(name))
        for folder in {folder for path in new for folder in path.parents} - known:
            yield str(folder), Change("", as_text(Version(stat.S_IFDIR | 0o755, LISTED)), "agent")
    yield from changes.items()
