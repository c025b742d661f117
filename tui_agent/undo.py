"""Takes a turn back, files and conversation together, and brings it back again."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, FrontEnd
from tui_agent.base.messages import NO_CHECKPOINT, Checkpoint, Reply, Result, User
from tui_agent.base.text import count, one_line
from tui_agent.context.conversation import Conversation
from tui_agent.sessions.records import Entry
from tui_agent.workspace.checkpoints import restore

PREVIEWED = 200


async def undo(conversation: Conversation, project: Path, front_end: FrontEnd) -> User | None:
    """Returns the message that began the turn, or None if the user thought better of it."""
    timeline = conversation.timeline
    starts = [
        n for n, one in enumerate(timeline.messages) if isinstance(one, User) and one.origin in ("typed", "command")
    ]
    if not starts:
        raise AgentError("There is nothing to undo.")
    first = timeline.messages[starts[-1]]
    assert isinstance(first, User)
    if not await _restore("Undo", timeline.entries_from(starts[-1]), project, front_end):
        return None
    conversation.rewind(starts[-1])
    return first


async def redo(conversation: Conversation, project: Path, front_end: FrontEnd) -> bool:
    if not conversation.timeline.undone:
        raise AgentError("There is nothing to redo.")
    if is_done := await _restore("Redo", conversation.timeline.undone[-1], project, front_end):
        conversation.redo()
    return is_done


async def session_diffs(records: Sequence[Entry], project: Path) -> list[str]:
    """One for each file."""
    checkpoints = [record for record in records if isinstance(record, Checkpoint)]

    def compare() -> list[str]:
        return [step.diff for step in restore.steps_of(checkpoints, project, backwards=False, across_edits=True)]

    return await asyncio.to_thread(compare)


async def _restore(verb: str, turn: Sequence[Entry], project: Path, front_end: FrontEnd) -> bool:
    checkpoints = [record for record in turn if isinstance(record, Checkpoint)]
    steps = await asyncio.to_thread(restore.steps_of, checkpoints, project, backwards=verb == "Undo")
    await _check(verb, steps)
    said = next(record.as_typed for record in turn if isinstance(record, User))
    preview = "\n".join([*_file_lines(steps), *_gaps(turn, checkpoints)])
    if not (await front_end.ask(Approval(f"{verb} “{one_line(said, 50)}”?", preview))).approved:
        return False
    await _check(verb, steps)  # The question may have been open for a while.
    # Not in a thread, so that Esc cannot part the files from the conversation.
    restore.apply(steps, project, (name for checkpoint in checkpoints for name in checkpoint.empty_folders))
    return True


def _file_lines(steps: list[restore.Step]) -> list[str]:
    lines = [f"{step.verb}  {step.name}" for step in steps[:PREVIEWED]] or ["No file will change."]
    if len(steps) > PREVIEWED:
        lines.append(f"and {count(len(steps) - PREVIEWED, 'more file')}")
    return lines


def _gaps(turn: Sequence[Entry], checkpoints: list[Checkpoint]) -> Iterator[str]:
    if missed := dict.fromkeys(name for checkpoint in checkpoints for name in checkpoint.not_covered):
        yield f"Not covered, if changed (ignored, too large, or not this turn's doing): {', '.join(missed)}"
    yield from {f"Files were not covered: {one.problem}." for one in checkpoints if one.problem}
    if not checkpoints and any(isinstance(one, Result) and one.may_have_changed_files for one in turn):
        yield f"Files were not covered: {NO_CHECKPOINT}."
    if any(call.name == "remember" for one in turn if isinstance(one, Reply) for call in one.calls):
        yield "Saved memories stay: see /memory."


async def _check(verb: str, steps: list[restore.Step]) -> None:
    if edited := await asyncio.to_thread(restore.conflicts, steps):
        raise AgentError(
            f"{verb} stopped, and nothing was changed: {one_line(', '.join(edited))} changed since that turn. "
            "Move or revert that edit, then try again."
        )
