"""The conversation as entries, kept up to date from the agent's events."""

from collections.abc import Iterable
from dataclasses import replace

from tui_agent.events import CommandChanged, Delta, Event, Notice, Recorded, Requesting, Retrying, Rewound
from tui_agent.messages import Message, Reply, Result, Run, User
from tui_agent.ui.content.card import Card
from tui_agent.ui.content.entries import Entry, Prose, Reasoning, Said, notice
from tui_agent.ui.content.entry_list import EntryList

ENDINGS = {"cut": "The reply was cut off at the model's output limit.", "interrupted": "Interrupted."}


class Transcript(EntryList):
    def __init__(self) -> None:
        super().__init__()
        self.folds_reasoning = False
        self.load([])

    def load(self, messages: Iterable[Message]) -> None:
        self.entries = []
        self.messages: list[Message] = []
        self._cards_by_run: dict[int, Card] = {}
        self._open_cards: list[Card] = []
        self._streaming: dict[str, Entry] = {}
        for message in messages:
            self._record(message)

    def mark_jobs_gone(self) -> None:
        """A job that the record leaves running died with the process that ran it."""
        for card in self._cards_by_run.values():
            if card.run and card.run.state == "background":
                card.run = replace(card.run, state="stopped")

    @property
    def runs(self) -> list[Run]:
        return [card.run for card in self._cards_by_run.values() if card.run]

    def add(self, entry: Entry) -> None:
        self.entries.insert(len(self.entries) - len(self._streaming), entry)

    def apply(self, event: Event) -> None:
        match event:
            case Delta(part, text) if part != "arguments":
                self._stream(part, text)
            case Requesting():
                self.drop_unfinished()
            case Retrying(reason):
                self.drop_unfinished()
                if not self.entries or self.entries[-1].text != f"{reason} Retrying.":
                    self.add(notice(f"{reason} Retrying."))
            case Recorded(message):
                self._record(message)
            case Rewound(keep):
                self.load(self.messages[:keep])
            case CommandChanged(run):
                self._update_run(run)
            case Notice(text):
                self.add(notice(text))

    def drop_unfinished(self) -> None:
        del self.entries[len(self.entries) - len(self._streaming) :]
        self._streaming = {}

    def _stream(self, part: str, text: str) -> None:
        if part not in self._streaming:
            if not (text := text.lstrip("\n")):
                return
            entry = self._streaming[part] = Prose() if part == "text" else self._reasoning("")
            if isinstance(entry, Prose):
                entry.is_streaming = True
            self.entries.append(entry)
        self._streaming[part].extend(text)

    def _record(self, message: Message) -> None:
        self.messages.append(message)
        if isinstance(message, User):
            self._record_user(message)
        elif isinstance(message, Reply):
            self._record_reply(message)
        elif self._open_cards:
            self._record_result(message)

    def _record_user(self, message: User) -> None:
        if not message.run:
            self.add(Said(message.text))
            if message.attachments:
                self.add(notice(f"Attached {', '.join(file.path for file in message.attachments)}"))
            return
        self._update_run(message.run)

    def _record_reply(self, reply: Reply) -> None:
        thought = self._streaming.get("reasoning")
        self.drop_unfinished()
        if reply.reasoning.strip():
            self.add(entry := self._reasoning(reply.reasoning.strip("\n")))
            entry.is_folded = (thought or entry).is_folded
        if reply.text.strip():
            self.add(Prose(reply.text))
        elif not reply.calls and reply.ending == "complete":
            self.add(notice("The model's reply was empty."))
        if reply.ending in ENDINGS:
            self.add(notice(ENDINGS[reply.ending]))
        self._open_cards = [Card(call) for call in reply.calls]
        self.entries += self._open_cards

    def _record_result(self, result: Result) -> None:
        if result.run:
            self._update_run(result.run)
        self._open_cards.pop(0).result = result

    def _update_run(self, run: Run) -> None:
        if run.number not in self._cards_by_run:
            if not self._open_cards:
                self.add(card := Card(None))
            self._cards_by_run[run.number] = self._open_cards[0] if self._open_cards else card
        card = self._cards_by_run[run.number]
        card.run = replace(run, sent=run.sent or (card.run.sent if card.run else ()))

    def _reasoning(self, text: str) -> Reasoning:
        entry = Reasoning(text)
        entry.is_folded = self.folds_reasoning
        return entry
