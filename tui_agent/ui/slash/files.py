"""Commands about what the agent did to the files."""

from typing import TYPE_CHECKING

from tui_agent.base.events import Notice, Progress
from tui_agent.base.text import count

if TYPE_CHECKING:
    from tui_agent.ui.driver import Driver


async def undo(driver: "Driver", _: str) -> None:
    """Take back the last turn, files and conversation"""
    from tui_agent.undo import undo

    bench = driver.agent.bench
    driver.emit(Progress("Undoing"))
    if first := await undo(bench.conversation, bench.access.project, driver):
        bench.recall_reads()
        driver.app.prompt.offer(first.as_typed)
        driver.emit(Notice("Undone. /redo brings the turn back."))


async def redo(driver: "Driver", _: str) -> None:
    """Bring back the turn that was undone"""
    from tui_agent.undo import redo

    bench = driver.agent.bench
    driver.emit(Progress("Redoing"))
    if await redo(bench.conversation, bench.access.project, driver):
        bench.recall_reads()
        driver.emit(Notice("Redone."))


async def diff(driver: "Driver", _: str) -> None:
    """Show what this session has changed"""
    from tui_agent.ui.content.diff import Diff
    from tui_agent.ui.dialogs.viewer import Viewer
    from tui_agent.undo import session_diffs

    bench = driver.agent.bench
    records = [*bench.session.entries, *filter(None, [await bench.tracker.so_far()])]
    if diffs := await session_diffs(records, bench.access.project):
        text = "".join(diffs)
        # Each file has one header line with each sign.
        added, removed = (f"\n{text}".count(f"\n{sign}") - len(diffs) for sign in "+-")
        title = f"What this session changed · {count(len(diffs), 'file')} · +{added:,} −{removed:,}"
        await Viewer(title, Diff(text, names_files=True)).show(driver.app)
    else:
        driver.emit(Notice("This session has changed no files that snapshots cover."))
