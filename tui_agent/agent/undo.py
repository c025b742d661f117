"""Takes back turns, or only their files, their conversation or a part of a diff, and brings them back again."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tui_agent.agent.parts import NO_CHECKPOINT, Parts
from tui_agent.base.changes import Checkpoint, Choice, FileDiff, Restored, Taken
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Approval, FrontEnd, Notice, Progress
from tui_agent.base.listings import TurnListing
from tui_agent.base.messages import Reply, Result, User
from tui_agent.base.pacing import uninterrupted
from tui_agent.base.text import count, one_line
from tui_agent.base.tokens import cut_short
from tui_agent.sessions.records import Entry

TURN_STARTS = ("typed", "command", "revert")
NEWS_TOKENS = 600


class Undo:
    def __init__(self, parts: Parts, front_end: FrontEnd) -> None:
        self._parts, self._front_end = parts, front_end

    def turns(self) -> list[TurnListing]:
        turns: list[TurnListing] = []
        for entry in self._parts.session.entries:
            if isinstance(entry, User) and entry.origin in TURN_STARTS:
                turns.append(TurnListing(entry.as_typed, 0))
            elif isinstance(entry, Checkpoint) and turns:
                turns[-1] = TurnListing(turns[-1].text, turns[-1].files + entry.file_count)
        return turns

    async def undo(self, turns: int, taken: Taken = "both") -> User | None:
        """Returns the message that began the earliest of them, or None if the user thought better of it."""
        starts, conversation = self._turn_starts(), self._parts.conversation
        if turns > len(starts):
            raise AgentError(
                f"The session has only {count(len(starts), 'turn')}." if starts else "There is nothing to undo."
            )
        keep = list(starts)[-turns]
        entries = self._parts.session.entries_from(keep)
        if taken == "conversation":
            conversation.rewind(keep, keeps_files=True)
            self._parts.recall_reads()
            self._front_end.emit(Notice("The conversation is taken back, and the files stay as they are."))
        elif taken == "files":
            if (chosen := await self._ask("Undo the files of", entries, backwards=True)) is None:
                return None
            await uninterrupted(self._take_back_files(entries, chosen))
        elif (chosen := await self._ask("Undo", entries, backwards=True)) is None:
            return None
        else:
            await uninterrupted(self._restore(entries, True, chosen, partial(conversation.rewind, keep)))
        return starts[keep]

    async def redo(self) -> bool:
        if not (undone := self._parts.session.undone):
            raise AgentError("There is nothing to redo.")
        if (chosen := await self._ask("Redo", undone[-1], backwards=False)) is not None:
            await uninterrupted(self._restore(undone[-1], False, chosen, self._parts.conversation.redo))
        return chosen is not None

    async def diffs(self) -> list[FileDiff]:
        workspace = self._parts.workspace
        return await workspace.diffs(_checkpoints([*self._parts.session.entries, await workspace.turn_so_far()]))

    async def revert(self, diff: FileDiff, hunk: int | None) -> None:
        restored = await self._parts.workspace.revert(_checkpoints(self._parts.session.entries), diff, hunk)
        hunks = diff.text.split("\n@@ ")[1:]
        if hunk is None or len(hunks) <= 1:
            self._tell(f"I reverted all changes to {diff.name}.", restored)
        else:
            self._tell(f"I reverted this change to {diff.name}, and kept the others:\n@@ {hunks[hunk]}", restored)

    async def undo_revert(self) -> None:
        """The last one, with no question. The model never hears of it."""
        number, last = next(reversed(self._turn_starts().items()), (0, None))
        entries = self._parts.session.entries_from(number)
        if not last or last.origin != "revert" or any(isinstance(one, Reply) for one in entries):
            raise AgentError("There is no revert to bring back.")
        choices = (await self._parts.workspace.preview(_checkpoints(entries), backwards=True)).choices
        if not all(choice.is_chosen for choice in choices):
            raise AgentError("That file has changed since. /undo asks before it overwrites it.")
        await self._restore(entries, True, choices, partial(self._parts.conversation.rewind, number, can_redo=False))

    def _turn_starts(self) -> dict[int, User]:
        messages = enumerate(self._parts.session.messages)
        return {n: one for n, one in messages if isinstance(one, User) and one.origin in TURN_STARTS}

    async def _ask(self, verb: str, entries: Sequence[Entry], backwards: bool) -> tuple[Choice, ...] | None:
        checkpoints = _checkpoints(entries)
        self._front_end.emit(Progress("Undoing" if backwards else "Redoing"))
        preview = await self._parts.workspace.preview(checkpoints, backwards)
        remarks = [
            *([] if preview.choices else ["No file will change."]),
            *preview.remarks,
            *_gaps(entries, checkpoints),
        ]
        request = Approval(f"{verb} {_named(entries)}?", "\n".join(remarks), choices=preview.choices)
        decision = await self._front_end.ask(request)
        self._front_end.emit(Progress("Undoing" if backwards else "Redoing"))
        return decision.chosen(preview.choices) if decision.approved else None

    async def _restore(
        self, entries: Sequence[Entry], backwards: bool, chosen: Sequence[Choice], move_conversation: Callable[[], None]
    ) -> None:
        """Esc must not come between the files and the conversation."""
        restored = await self._parts.workspace.restore(_checkpoints(entries), backwards, chosen)
        move_conversation()
        self._parts.recall_reads()
        left = f", but for {count(restored.left, 'file')}" if restored.left else ""
        self._front_end.emit(Notice(f"{'Undone' if backwards else 'Redone'}{left}. {_where_kept(restored)}".strip()))

    async def _take_back_files(self, entries: Sequence[Entry], chosen: Sequence[Choice]) -> None:
        if not chosen:
            raise AgentError("No file was taken back.")
        restored = await self._parts.workspace.take_back(_checkpoints(entries), chosen)
        steps = "\n".join(" ".join(choice.label.split(maxsplit=1)) for choice in chosen)
        self._tell(
            f"I put the files back as they were before {_named(entries[:1])}, by these steps:\n{steps}", restored
        )

    def _tell(self, news: str, restored: Restored) -> None:
        """It stands in the session as a turn of the user's, so undo can take it back in its turn."""
        self._parts.conversation.record(User(cut_short(news.rstrip("\n"), NEWS_TOKENS), origin="revert"))
        self._parts.session.append(*filter(None, [restored.checkpoint]))
        if restored.aside:
            self._front_end.emit(Notice(_where_kept(restored)))


def _named(entries: Sequence[Entry]) -> str:
    first, *later = (one for one in entries if isinstance(one, User) and one.origin in TURN_STARTS)
    return f"“{one_line(first.as_typed, 50)}”" + (f" and {count(len(later), 'later turn')}" if later else "")


def _where_kept(restored: Restored) -> str:
    return restored.aside and f"What it removed or overwrote is kept for 14 days in {restored.aside}"


def _checkpoints(entries: Sequence[object]) -> list[Checkpoint]:
    return [entry for entry in entries if isinstance(entry, Checkpoint)]


def _gaps(entries: Sequence[Entry], checkpoints: list[Checkpoint]) -> Iterator[str]:
    if not checkpoints and any(isinstance(one, Result) and one.may_have_changed_files for one in entries):
        yield f"Files were not covered: {NO_CHECKPOINT}."
    if any(call.name == "remember" for one in entries if isinstance(one, Reply) for call in one.calls):
        yield "Saved memories stay."
