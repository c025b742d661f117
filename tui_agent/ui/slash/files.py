"""Commands about what the agent did to the files."""

from tui_agent.base.changes import Taken
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Notice, Progress
from tui_agent.base.text import count
from tui_agent.ui.slash.stage import Stage

WAYS_BACK: dict[Taken, tuple[str, str]] = {
    "both": ("Files and conversation", "as if it had never been sent"),
    "conversation": ("Conversation only", "the files stay as they are"),
    "files": ("Files only", "the model keeps what it learnt, and is told"),
}


async def undo(stage: Stage, turns: str) -> None:
    """Take back the last turn, files and conversation; add a number for more"""
    if turns and not (turns.isdecimal() and len(turns) < 10 and int(turns)):
        raise UsageError("/undo takes a number of turns, as in /undo 2.")
    await _go_back(stage, int(turns or 1), "both")


async def rewind(stage: Stage, _: str) -> None:
    """Go back to an earlier turn: its files, its conversation or both"""
    from tui_agent.ui.dialogs.picker import Item, Picker

    items = [
        Item(back, turn.text, f"{back} back · {count(turn.files, 'file') if turn.files else 'no files'}")
        for back, turn in enumerate(reversed(stage.agent.turns()), 1)
    ]
    if not items:
        raise AgentError("There is no turn to go back to.")
    stage.emit(Progress("Choosing a turn"))
    ways = [Item(way, *words) for way, words in WAYS_BACK.items()]
    while turns := await Picker("Go back to before", items).show(stage.app):
        if taken := await Picker(f"Take back {count(turns, 'turn')}", ways).show(stage.app):
            return await _go_back(stage, turns, taken)
    return None


async def redo(stage: Stage, _: str) -> None:
    """Bring back what was undone"""
    await stage.agent.redo()


async def diff(stage: Stage, _: str) -> None:
    """Review what this session has changed: revert it, or comment on it"""
    from tui_agent.ui.review.dialog import Review
    from tui_agent.ui.review.document import as_message

    if diffs := await stage.agent.diffs():
        await (review := Review(stage.agent, diffs)).show(stage.app)
        if review.comments:
            stage.add_to_prompt(as_message(review.comments))
    else:
        stage.emit(Notice("This session has changed no files that snapshots cover."))


async def _go_back(stage: Stage, turns: int, taken: Taken) -> None:
    if not (first := await stage.agent.undo(turns, taken)):
        return
    if taken != "files" and first.origin != "revert":
        stage.offer(first.as_typed)
    stage.emit(Notice(f"{'/undo brings them' if taken == 'files' else '/redo brings it'} back."))
