"""Takes a turn back, files and conversation together, and brings it back again."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from tui_agent.context.conversation import Conversation
from tui_agent.errors import AgentError
from tui_agent.events import Approval, FrontEnd
from tui_agent.messages import Checkpoint, Reply, User
from tui_agent.sessions.records import Entry
from tui_agent.text import count, one_line
from tui_agent.workspace import restore

PREVIEWED = 200


async def undo(conversation: Conversation, project: Path, front_end: FrontEnd) -> User | None:
    """Returns the message that began the turn, or None if the user thought better of it."""
    history = conversation.history
    starts = [
        n for n, one in enumerate(history.messages) if isinstance(one, User) and one.origin in ("typed", "command")
    ]
    if not starts:
        raise AgentError("There is nothing to undo.")
    first = history.messages[starts[-1]]
    assert isinstance(first, User)
    if not await _restore("Undo", history.entries_from(starts[-1]), project, front_end):
        return None
    conversation.rewind(starts[-1])
    return first


async def redo(conversation: Conversation, project: Path, front_end: FrontEnd) -> bool:
    if not conversation.history.undone:
        raise AgentError("There is nothing to redo.")
    if is_done := await _restore("Redo", conversation.history.undone[-1], project, front_end):
        conversation.redo()
    return is_done


async def session_diff(records: Sequence[Entry], project: Path) -> str:
    checkpoints = [record for record in records if isinstance(record, Checkpoint)]

    def compare() -> str:
        return "".join(step.diff for step in restore.steps_of(checkpoints, project, backwards=False))

    return await asyncio.to_thread(compare)


async def _restore(verb: str, turn: Sequence[Entry], project: Path, front_end: FrontEnd) -> bool:
    checkpoints = [record for record in turn if isinstance(record, Checkpoint)]
    steps = await asyncio.to_thread(restore.steps_of, checkpoints, project, backwards=verb == "Undo")
    await _check(verb, steps)
    lines = [f"{step.verb}  {step.name}" for step in steps[:PREVIEWED]] or ["No file changes."]
    if len(steps) > PREVIEWED:
        lines.append(f"and {count(len(steps) - PREVIEWED, 'more file')}")
    if missed := dict.fromkeys(name for checkpoint in checkpoints for name in checkpoint.not_covered):
        lines.append(f"Not covered (ignored, too large, or not changed by the agent): {', '.join(missed)}")
    lines += [f"Files were not covered: {one.problem}." for one in checkpoints if one.problem][:1]
    if not checkpoints and any(isinstance(one, Reply) and one.calls for one in turn):
        lines = ["No file changes were recorded."]
    said = next(record.text for record in turn if isinstance(record, User))
    if not (await front_end.ask(Approval(f"{verb} “{one_line(said, 50)}”?", "\n".join(lines)))).approved:
        return False
    await _check(verb, steps)  # The question may have been open for a while.
    restore.apply(steps, project)  # Not in a thread, so that Esc cannot part the files from the conversation.
    return True


async def _check(verb: str, steps: list[restore.Step]) -> None:
    if edited := await asyncio.to_thread(restore.conflicts, steps):
        raise AgentError(
            f"{verb} stopped, and nothing was changed: {one_line(', '.join(edited))} changed since that turn. "
            "Move or revert that edit, then try again."
        )
