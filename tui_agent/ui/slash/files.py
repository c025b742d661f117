"""Commands about what the agent did to the files."""

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Notice
from tui_agent.base.text import count
from tui_agent.ui.slash.stage import Stage


async def undo(stage: Stage, turns: str) -> None:
    """Take back the last turn, files and conversation; add a number for more"""
    if turns and not (turns.isdecimal() and len(turns) < 10 and int(turns)):
        raise UsageError("/undo takes a number of turns, as in /undo 2.")
    if first := await stage.agent.undo(int(turns or 1)):
        stage.offer(first.as_typed)
        stage.emit(Notice("/redo brings it back."))


async def redo(stage: Stage, _: str) -> None:
    """Bring back what was undone"""
    await stage.agent.redo()


async def diff(stage: Stage, _: str) -> None:
    """Show what this session has changed"""
    from tui_agent.ui.content.diff import Diff
    from tui_agent.ui.dialogs.viewer import Viewer

    if diffs := await stage.agent.diffs():
        added, removed = sum(one.added for one in diffs), sum(one.removed for one in diffs)
        title = f"What this session changed · {count(len(diffs), 'file')} · +{added:,} −{removed:,}"
        await Viewer(title, Diff("".join(one.text for one in diffs), names_files=True)).show(stage.app)
    else:
        stage.emit(Notice("This session has changed no files that snapshots cover."))
