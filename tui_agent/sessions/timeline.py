"""What a session's records add up to."""

from tui_agent.base.changes import Checkpoint
from tui_agent.base.messages import Call, Fate, Marks, Message, Reply, Result, User
from tui_agent.sessions.records import Entry, Instructions, Record, Redo, Rewind, Setup, Title


class Timeline:
    """By itself it is kept only in memory, as a sub-agent's is."""

    def __init__(self) -> None:
        self.setup: Setup | None = None
        self.title = ""
        self.instructions: Instructions | None = None
        self.entries: list[Entry] = []
        self.undone: list[list[Entry]] = []
        self.messages: list[Message] = []
        self.fates: dict[int, Fate] = {}  # By message number. A message that has none is sent as it is.
        self.rewritten_at = 0  # How many messages there were when an earlier one last changed its fate.

    def append(self, record: Record) -> None:
        if isinstance(record, Instructions):
            self.instructions = record
        elif isinstance(record, Setup):
            self.setup = record
        elif isinstance(record, Title):
            self.title = record.text
        elif isinstance(record, Rewind):
            taken = self.entries_from(record.keep)
            if record.can_redo:
                self.undone.append(taken)
            own = (entry.fates for entry in taken if isinstance(entry, Marks) and entry.is_users)
            kept = [Marks({n: fate for n, fate in fates.items() if n < record.keep}, is_users=True) for fates in own]
            files = [entry for entry in taken if isinstance(entry, Checkpoint) and record.keeps_files]
            self._replay([*self.entries[: len(self.entries) - len(taken)], *kept, *files])
        elif isinstance(record, Redo):
            back = dict.fromkeys(self.undone.pop() if self.undone else ())
            self._replay([*(entry for entry in self.entries if entry not in back), *back])
        else:
            if isinstance(record, User | Reply | Result):
                self.undone.clear()
            self._add(record)

    def entries_from(self, number: int) -> list[Entry]:
        return self.entries[self.entries.index(self.messages[number]) :] if 0 <= number < len(self.messages) else []

    def open_calls(self) -> list[Call]:
        """Those of the last reply that have no result."""
        answered = set()
        for message in reversed(self.messages):
            if not isinstance(message, Result):
                return [call for call in message.calls if call.id not in answered] if isinstance(message, Reply) else []
            answered.add(message.call_id)
        return []

    def _replay(self, entries: list[Entry]) -> None:
        self.entries, self.fates, self.rewritten_at = [], {}, 0
        self.messages.clear()
        for entry in entries:
            self._add(entry)

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, Marks):
            fates = {fate for number, new in entry.fates.items() for fate in (new, self.fates.get(number, "kept"))}
            if fates - {"kept", "pinned"}:
                self.rewritten_at = len(self.messages)
            self.fates |= entry.fates
        elif isinstance(entry, User | Reply | Result):
            self.messages.append(entry)
