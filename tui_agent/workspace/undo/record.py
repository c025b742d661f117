"""Makes a checkpoint of what the user took back, so that it can be undone like a turn. Every call here blocks."""

import os
from collections.abc import Callable
from pathlib import Path

from tui_agent.base.changes import Change, Checkpoint
from tui_agent.workspace.files.disk import label_in, open_regular
from tui_agent.workspace.undo.plan import Step
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import Version, as_text, encoded


def recorded(steps: list[Step], take: Callable[[], None], folder: Path, store: Store) -> Checkpoint:
    """The contents on both sides go into one store, whichever they came from."""
    before = [step.now if step.is_edited else step.change.old for step in steps]
    store.keep(_content(step.change.path, old) for step, old in zip(steps, before, strict=True))
    take()
    store.keep(_content(step.change.path, step.change.new) for step in steps)
    changes = {
        encoded(label_in(folder, step.change.path)): Change(as_text(old), as_text(step.change.new), "agent")
        for step, old in zip(steps, before, strict=True)
    }
    return Checkpoint(store.folder.name, changes, encoded(str(folder)), folder.stat().st_ino)


def content_at(path: Path) -> bytes:
    if path.is_symlink():
        return os.readlink(os.fsencode(path))
    with open_regular(path) as file:
        return file.read()


def _content(path: Path, version: Version | None) -> bytes | None:
    try:
        return content_at(path) if version and version.is_kept and not version.is_folder else None
    except OSError:
        return None
