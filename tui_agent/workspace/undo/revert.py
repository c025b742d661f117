"""Takes a diff, or a hunk of it, back out of a file that may have been edited since. Every call here blocks."""

import stat
from dataclasses import replace

from tui_agent.base.changes import FileDiff
from tui_agent.base.errors import AgentError
from tui_agent.workspace.files.alignment import differences
from tui_agent.workspace.files.diffs import hunks_of
from tui_agent.workspace.files.spelling import LINES, decode
from tui_agent.workspace.undo.net_changes import NetChange
from tui_agent.workspace.undo.plan import version_at
from tui_agent.workspace.undo.record import content_at
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import LISTED, Version


def reversal(change: NetChange, diff: FileDiff, hunk: int | None, store: Store) -> NetChange:
    """The change that reverts it. A file that came or went, or has no lines to show, is reverted whole."""
    old, new, now = change.old, change.new, version_at(change.path)
    hunks = diff.text.count("\n@@ ")
    if not (old and new and now and hunks and all(map(_is_plain, (old, new, now)))) or now.content == old.content:
        return replace(change.reversed(), new=None if old and old.content == LISTED else old)
    is_whole = hunk is None or hunks == 1
    with change.stores[0].reading() as read_old, change.stores[1].reading() as read_new:
        data = without_hunks(read_old(old.content), read_new(new.content), content_at(change.path), hunk)
    if data is None:
        raise AgentError(f"Those lines of {diff.name} have been edited since, so nothing was reverted.")
    mode = old.mode if is_whole and now.mode == new.mode else now.mode
    return NetChange(change.path, now, Version(mode, store.keep([data])[0], size=len(data)), "agent", (store, store))


def _is_plain(version: Version) -> bool:
    return stat.S_ISREG(version.mode) and version.is_kept


def without_hunks(before: bytes, after: bytes, now: bytes, hunk: int | None) -> bytes | None:
    """The hunk of this number, from 0, or all. None if a later edit is in the way."""
    old, new, lines = (LINES.findall(decode(data)) for data in (before, after, now))
    hunks, edits = hunks_of(old, new), differences(new, lines)
    for difference in reversed([one for each in (hunks if hunk is None else [hunks[hunk]]) for one in each]):
        start, end = difference.new_start, difference.new_end
        if any((one.start < end and start < one.end) or one.start == one.end == start == end for one in edits):
            return None
        shift = next((one.new_end - one.end for one in reversed(edits) if one.end <= start), 0)
        lines[start + shift : end + shift] = old[difference.start : difference.end]
    if any(not line.endswith("\n") for line in lines[:-1]):
        return None
    return "".join(lines).encode(errors="surrogateescape")
