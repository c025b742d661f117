"""Checkpoints: preview and restore them, show and revert their diffs. Every call here blocks."""

import contextlib
import stat
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from tui_agent.base.changes import Checkpoint, Choice, FileDiff, Preview, Restored
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.text import well_formed
from tui_agent.workspace.files.diffs import heading, unified
from tui_agent.workspace.files.disk import label_in
from tui_agent.workspace.undo.aside import Aside
from tui_agent.workspace.undo.journal import FOREVER, Span
from tui_agent.workspace.undo.net_changes import NetChange, folder_of, net_changes
from tui_agent.workspace.undo.plan import Plan, Step
from tui_agent.workspace.undo.record import recorded
from tui_agent.workspace.undo.restore import Restoration
from tui_agent.workspace.undo.revert import reversal
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import LISTED, Version

MOST_SHOWN = 50_000_000  # Characters in all the diffs of a session.


class Archive:
    def __init__(self, project: Path, state_folder: Path) -> None:
        self._project, self._stores, self._asides = project, state_folder / "snapshots", state_folder / "undone"

    def preview(self, checkpoints: Sequence[Checkpoint], backwards: bool) -> Preview:
        folder = self._folder(checkpoints)
        plan = self._plan(checkpoints, backwards, Aside(self._asides, folder))
        elsewhere = (
            [well_formed(f"These files are in {folder}, where the turn ran.")] if folder != self._project else []
        )
        return Preview(tuple(plan.choices()), (*elsewhere, *plan.remarks(checkpoints, self._project)))

    def restore(
        self, checkpoints: Sequence[Checkpoint], backwards: bool, chosen: Sequence[Choice], is_recorded: bool = False
    ) -> Restored:
        """A step that is no longer as it was previewed is left out."""
        aside = Aside(self._asides, folder := self._folder(checkpoints))
        plan = self._plan(checkpoints, backwards, aside)
        offered = plan.choices()
        steps = [offered[choice] for choice in chosen if choice in offered]
        whole = _with_their_folders(steps, plan.steps, list(offered.values()))
        take, checkpoint = partial(Restoration(folder, partial(label_in, folder), aside).take, whole), None
        if is_recorded:
            sources = {step.source for step in whole}
            carried = [step for step in plan.steps if step.is_carried and step.change.path in sources]
            checkpoint = recorded([*whole, *carried], take, folder, Store.for_project(self._stores, self._project))
        else:
            take()
        return Restored(well_formed(str(aside.folder or "")), len(offered) - len(steps), checkpoint)

    def diffs(self, checkpoints: Sequence[Checkpoint]) -> list[FileDiff]:
        return self._diffs_of(self._shown_changes(checkpoints))

    def revert(self, checkpoints: Sequence[Checkpoint], diff: FileDiff, hunk: int | None) -> Restored:
        label, aside = partial(label_in, self._project), Aside(self._asides, self._project)
        named = [one for one in self._shown_changes(checkpoints) if well_formed(label(one.path)) == diff.name]
        if self._diffs_of(named) != [diff]:
            raise AgentError(f"The diff of {diff.name} is out of date. Open it again.")
        try:
            store = Store.for_project(self._stores, self._project)
            plan = Plan([reversal(named[0], diff, hunk, store)], label, aside, Span(0))
            if plan.lost or any(step.is_edited for step in plan.steps):
                cause = "no copy was kept" if plan.lost else "it has changed since"
                raise AgentError(f"Cannot revert {diff.name}: {cause}.")
            take = partial(Restoration(self._project, label, aside).take, plan.steps)
            checkpoint = recorded(plan.steps or [Step(named[0].reversed(), None)], take, self._project, store)
        except OSError as error:
            raise AgentError(f"Cannot revert {diff.name}: {reason(error)}.") from None
        return Restored(well_formed(str(aside.folder or "")), 0, checkpoint)

    def _shown_changes(self, checkpoints: Sequence[Checkpoint]) -> list[NetChange]:
        changes = net_changes(checkpoints, self._project, self._stores, across_edits=True)
        return [one for one in changes if any(version and version.content != LISTED for version in (one.old, one.new))]

    def _diffs_of(self, changes: list[NetChange]) -> list[FileDiff]:
        label, room, diffs = partial(label_in, self._project), MOST_SHOWN, []
        with contextlib.ExitStack() as cleanup:
            stores = {store for change in changes for store in change.stores}
            readers = {store: cleanup.enter_context(store.reading()) for store in stores if store.folder.is_dir()}
            for change in changes:
                name = well_formed(label(change.path))
                text = "".join(_diff(name, change, readers if room > 0 else None))
                room -= len(text)
                diffs.append(FileDiff(name, text, text.count("\n+") - 1, text.count("\n-")))
        return diffs

    def _folder(self, checkpoints: Sequence[Checkpoint]) -> Path:
        return next((folder_of(one, self._project) for one in reversed(checkpoints) if one.changes), self._project)

    def _plan(self, checkpoints: Sequence[Checkpoint], backwards: bool, aside: Aside) -> Plan:
        changes = net_changes(checkpoints, self._project, self._stores)
        times = [time for one in checkpoints for span in one.spans for time in span] * backwards
        wanted = [change.reversed() for change in changes] if backwards else changes
        return Plan(
            wanted,
            partial(label_in, self._folder(checkpoints)),
            aside,
            Span(min(times, default=0), max(times, default=FOREVER)),
        )


def _with_their_folders(chosen: list[Step], all_steps: list[Step], offered: list[Step]) -> list[Step]:
    """A folder is made or removed along with anything inside it."""
    paths = {step.change.path for step in chosen}
    touched = {folder for step in chosen for path in (step.change.path, step.source) if path for folder in path.parents}
    touched -= {step.change.path for step in offered}
    return [
        step
        for step in all_steps
        if step.change.path in paths or (step.is_only_a_folder and step.change.path in touched)
    ]


def _diff(name: str, change: NetChange, readers: dict[Store, Callable[[str], bytes]] | None) -> Iterator[str]:
    old, new = (one if one and one.content != LISTED else None for one in (change.old, change.new))

    def content(version: Version | None, store: Store) -> bytes | None:
        return readers[store](version.content) if version and readers else None

    needed = {store for version, store in zip((old, new), change.stores, strict=True) if version}
    if readers is not None and needed - readers.keys():
        yield f"{heading(name, bool(old), bool(new))}\\ Its copy is no longer kept\n"
    elif not readers or not all(one.is_kept for one in (old, new) if one):
        yield f"{heading(name, bool(old), bool(new))}\\ Too large to show\n"
    elif _is_binary(before := content(old, change.stores[0])) | _is_binary(after := content(new, change.stores[1])):
        yield f"{heading(name, bool(old), bool(new))}\\ Binary content\n"
    else:
        yield unified(name, before, after)
    if old and new and stat.S_IMODE(old.mode) != stat.S_IMODE(new.mode):
        yield f"\\ Mode {stat.S_IMODE(old.mode):o} became {stat.S_IMODE(new.mode):o}\n"


def _is_binary(data: bytes | None) -> bool:
    """A NUL or two in a script must not hide it."""
    start = (data or b"")[:8192]
    return start.count(0) > 3 and start.count(0) * 500 > len(start) and not start.startswith(b"#!")
