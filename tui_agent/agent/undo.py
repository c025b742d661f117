"""Takes turns back, files and conversation together, and brings them back again."""

from collections.abc import Callable, Iterator, Sequence

from tui_agent.agent.parts import NO_CHECKPOINT, Parts
from tui_agent.base.changes import Checkpoint, FileDiff
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, FrontEnd, Notice, Progress
from tui_agent.base.messages import Reply, Result, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.text import count, one_line
from tui_agent.sessions.records import Entry


class Undo:
    def __init__(self, parts: Parts, front_end: FrontEnd) -> None:
        self._parts, self._front_end = parts, front_end

    def turn_starts(self) -> dict[int, User]:
        messages = enumerate(self._parts.session.messages)
        return {n: one for n, one in messages if isinstance(one, User) and one.origin in ("typed", "command")}

    async def undo(self, turns: int) -> User | None:
        """Returns the message that began the earliest of them, or None if the user thought better of it."""
        starts, session = self.turn_starts(), self._parts.session
        if turns > len(starts):
            raise AgentError(
                f"The session has only {count(len(starts), 'turn')}." if starts else "There is nothing to undo."
            )
        keep = list(starts)[-turns]
        is_done = await self._restore(session.entries_from(keep), True, lambda: self._parts.conversation.rewind(keep))
        return starts[keep] if is_done else None

    async def redo(self) -> bool:
        if not (undone := self._parts.session.undone):
            raise AgentError("There is nothing to redo.")
        return await self._restore(undone[-1], False, self._parts.conversation.redo)

    async def diffs(self) -> list[FileDiff]:
        workspace = self._parts.workspace
        return await workspace.diffs(_checkpoints([*self._parts.session.entries, await workspace.turn_so_far()]))

    async def _restore(self, entries: Sequence[Entry], backwards: bool, move_conversation: Callable[[], None]) -> bool:
        workspace, checkpoints, emit = self._parts.workspace, _checkpoints(entries), self._front_end.emit
        verb, doing, done = ("Undo", "Undoing", "Undone") if backwards else ("Redo", "Redoing", "Redone")
        emit(Progress(doing))
        preview = await workspace.preview(checkpoints, backwards)
        first, *later = (one for one in entries if isinstance(one, User) and one.origin in ("typed", "command"))
        more = f" and {count(len(later), 'later turn')}" if later else ""
        question = f"{verb} “{one_line(first.as_typed, 50)}”{more}?"
        remarks = [
            *([] if preview.choices else ["No file will change."]),
            *preview.remarks,
            *_gaps(entries, checkpoints),
        ]
        decision = await self._front_end.ask(Approval(question, "\n".join(remarks), choices=preview.choices))

        async def carry_out() -> None:
            emit(Progress(doing))
            restored = await workspace.restore(checkpoints, backwards, decision.chosen(preview.choices))
            move_conversation()
            self._parts.recall_reads()
            left = f", but for {count(restored.left, 'file')}" if restored.left else ""
            aside = f" What it removed or overwrote is kept for 14 days in {restored.aside}" if restored.aside else ""
            emit(Notice(f"{done}{left}.{aside}"))

        if decision.approved:
            await uninterrupted(carry_out())  # Or Esc could part the files from the conversation.
        return decision.approved


def _checkpoints(entries: Sequence[object]) -> list[Checkpoint]:
    return [entry for entry in entries if isinstance(entry, Checkpoint)]


def _gaps(entries: Sequence[Entry], checkpoints: list[Checkpoint]) -> Iterator[str]:
    if not checkpoints and any(isinstance(one, Result) and one.may_have_changed_files for one in entries):
        yield f"Files were not covered: {NO_CHECKPOINT}."
    if any(call.name == "remember" for one in entries if isinstance(one, Reply) for call in one.calls):
        yield "Saved memories stay."
