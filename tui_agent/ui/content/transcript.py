"""The conversation as entries, kept up to date from the agent's events."""

from collections.abc import Iterable, Mapping

from tui_agent.base.errors import Remedy
from tui_agent.base.events import (
    BusyChanged,
    CommandChanged,
    Delta,
    Event,
    Failure,
    Inner,
    Marked,
    Notice,
    PortsChanged,
    Progress,
    Requesting,
    Retrying,
    Rewound,
    TurnEnded,
)
from tui_agent.base.messages import CHECK, Fate, Message, Reply, Result, Run, User
from tui_agent.base.text import count, dollars, duration, one_line, short
from tui_agent.ui.content.card import Card
from tui_agent.ui.content.diff import Diff
from tui_agent.ui.content.entries import Aside, Entry, Footer, Prose, Reasoning, Said, error, notice
from tui_agent.ui.content.entry_list import EntryList

ENDINGS = {"cut": "The reply was cut off by an output limit.", "interrupted": "Interrupted."}
REMEDIES: dict[Remedy, str] = {
    "choose_model": "/model chooses a model.",
    "trim_context": "Ctrl+G lets you drop things.",
    "new_session": "/new starts one.",
    "go_on": "Press Enter to go on.",
}


class Transcript(EntryList):
    def __init__(self, messages: Iterable[Message] = (), fates: Mapping[int, Fate] | None = None) -> None:
        super().__init__()
        self.folds_reasoning = False
        self.load(messages, fates or {})

    def load(self, messages: Iterable[Message], fates: Mapping[int, Fate]) -> None:
        self.entries = []
        self.messages: list[Message] = []
        self.fates = dict(fates)
        self._cards_by_run: dict[int, Card] = {}
        self._inside: dict[Card, Transcript] = {}
        self._open_cards: dict[str, Card] = {}  # By the id of the call.
        self._streaming: dict[str, Entry] = {}
        for message in messages:
            self._record(message)

    def inside(self, card: Card) -> "Transcript | None":
        """What a sub-agent or a script did."""
        if card not in self._inside and card.result and card.result.inner:
            self._inside[card] = Transcript(card.result.inner)
        return self._inside.get(card)

    def add(self, entry: Entry) -> None:
        self.entries.insert(len(self.entries) - len(self._streaming), entry)

    def apply(self, event: Event) -> None:
        match event:
            case Delta(part, text) if part != "arguments":
                self._stream(part, text)
            case Requesting() | BusyChanged(False):
                self.drop_unfinished()
            case Retrying(reason):
                self.drop_unfinished()
                if not self.entries or self.entries[-1].text != f"{reason} Retrying.":
                    self.add(notice(f"{reason} Retrying."))
            case User() | Reply() | Result():
                self._record(event)
            case Rewound(keep, fates):
                self.load(self.messages[:keep], fates)
            case Marked(fates):
                self.fates |= fates
            case CommandChanged(run, call_id):
                if run.state == "running":
                    self._give_card(run, call_id)
                self.update_run(run)
            case Notice(text, remedy):
                self.add(notice(_with_remedy(text, remedy)))
            case Failure(text, _, remedy):
                self.add(error(_with_remedy(text, remedy)))
            case TurnEnded() if event.files or event.reason in ("answered", "cut"):
                self.add(Footer(_summary_of(event)))
            case PortsChanged(ports) if ports:
                self.add(notice(f"A job serves port {', '.join(map(str, ports))} in the sandbox. F4 opens it."))
            case Inner(call_id, inner):
                self._apply_inside(call_id, inner)

    def update_run(self, run: Run) -> None:
        if known := self._cards_by_run.get(run.number):
            known.run = run

    def fold_reasoning(self, is_folded: bool) -> None:
        """All that there is, and all that comes."""
        self.folds_reasoning = is_folded
        for entry in self.entries:
            if isinstance(entry, Reasoning):
                entry.is_folded = is_folded

    def drop_unfinished(self) -> None:
        del self.entries[len(self.entries) - len(self._streaming) :]
        self._streaming = {}

    def _give_card(self, run: Run, call_id: str) -> None:
        """The user's own command has no call, and so no card yet."""
        if run.number not in self._cards_by_run:
            if not (card := self._open_cards.get(call_id)):
                self.add(card := Card(None, is_check=call_id == CHECK))
            self._cards_by_run[run.number] = card

    def _apply_inside(self, call_id: str, event: Event) -> None:
        if card := self._open_cards.get(call_id):
            if card not in self._inside:
                self._inside[card] = Transcript()
            self._inside[card].apply(event)
            if isinstance(event, User | Reply | Result):
                card.follow(event)
            elif isinstance(event, Progress):
                card.progress = event.text

    def _stream(self, part: str, text: str) -> None:
        if part not in self._streaming:
            if not (text := text.lstrip("\n")):
                return
            entry = self._streaming[part] = Prose() if part == "text" else self._reasoning("")
            entry.is_streaming = True
            self.entries.append(entry)
        self._streaming[part].extend(text)

    def _record(self, message: Message) -> None:
        self.messages.append(message)
        if isinstance(message, User):
            self._record_user(message)
        elif isinstance(message, Reply):
            self._record_reply(message)
        elif message.call_id in self._open_cards:
            self._record_result(message)

    def _add_recorded(self, entry: Entry) -> None:
        entry.number = len(self.messages) - 1
        self.add(entry)

    def _record_user(self, message: User) -> None:
        if message.run:
            if message.origin in ("command", "check"):
                self._give_card(message.run, CHECK if message.origin == "check" else "")
                self._cards_by_run[message.run.number].number = len(self.messages) - 1
            self.update_run(message.run)
        elif message.origin == "note":
            self._add_recorded(
                Aside(message.text, f"Told the model: {one_line(message.text.strip('[]'), 70)}", is_folded=True)
            )
        elif message.origin == "revert":
            self._add_recorded(Aside(message.text, one_line(message.text.partition("\n")[0].rstrip(":"), 100), True))
        elif message.origin == "summary":
            self._add_recorded(Aside(message.text, "Summary of the earlier work", is_folded=True))
        else:
            self._add_recorded(Said(message.text))
            if message.attachments:
                self.add(notice(f"Attached {', '.join(file.path for file in message.attachments)}"))
            for memory in message.memories:
                self.add(notice(f"Remembered {memory.text}"))

    def _record_reply(self, reply: Reply) -> None:
        thought, streamed = self._streaming.get("reasoning"), self._streaming.get("text")
        self.drop_unfinished()
        if reply.reasoning.strip():
            self._add_recorded(entry := self._reasoning(reply.reasoning.strip("\n")))
            entry.is_folded = (thought or entry).is_folded
        if reply.text.strip():
            is_same = streamed is not None and streamed.text == reply.text.lstrip("\n")
            said = streamed if streamed and is_same else Prose(reply.text)  # That one is already cut into pieces.
            self._add_recorded(said)
            said.is_streaming = False
        elif not reply.calls and reply.ending == "complete":
            self.add(notice("The model's reply was empty."))
        if reply.ending in ENDINGS:
            self.add(notice(ENDINGS[reply.ending]))
        self._open_cards = {call.id: Card(call) for call in reply.calls}
        self.entries += self._open_cards.values()

    def _record_result(self, result: Result) -> None:
        if result.run:
            self._give_card(result.run, result.call_id)
            self.update_run(result.run)
        card = self._open_cards.pop(result.call_id)
        card.result, card.number = result, len(self.messages) - 1
        if result.diff:
            place = next(n for n in range(len(self.entries), 0, -1) if self.entries[n - 1] is card)
            self.entries.insert(place, Diff(result.diff, folds=True))

    def _reasoning(self, text: str) -> Reasoning:
        return Reasoning(text, "Thinking", self.folds_reasoning)


def _summary_of(turn: TurnEnded) -> str:
    files = f"{count(turn.files, 'file')} changed (/diff)" if turn.files else "no files changed"
    cost = dollars(turn.cost) if turn.cost else f"{short(turn.tokens)} tokens" if turn.tokens else ""
    return " · ".join(filter(None, (files, duration(turn.seconds), cost)))


def _with_remedy(text: str, remedy: Remedy | None) -> str:
    return f"{text} {REMEDIES[remedy]}" if remedy else text
