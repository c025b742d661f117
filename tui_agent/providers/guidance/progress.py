"""How far a small model has got with a message, judged by what its steps did. Its own word cannot be taken."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from tui_agent.base.messages import Call, Effects, Message, Reply, Result
from tui_agent.providers.guidance.task import ORDERS_A_CHANGE, RUN_BY, Task

WRITES_TO_GIT = re.compile(r"\bgit (?!status|diff|log|show|grep|ls-files)")
FOUND_NOTHING = re.compile(r"no output\.$|\n0(\.0)?$")
MOST_OBJECTIONS = 2  # In a turn, as they may be mistaken.


class Outcome(NamedTuple):
    call: Call
    result: Result

    @property
    def effects(self) -> Effects:
        return self.result.effects or Effects()


class Progress:
    """That of one turn, whose messages it follows."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.outcomes: list[Outcome] = []
        self.objection = ""  # To answering now.
        self.stale: list[str] = []  # The files that still use an old name.
        self._unanswered: list[Call] = []
        self._plan = ""
        self._objections = 0

    def follow(self, message: Message) -> None:
        if isinstance(message, Reply):
            self._plan = self._plan or message.reasoning.partition("Plan: ")[2]
            self._unanswered, self.objection = list(message.calls), ""
        elif isinstance(message, Result) and self._unanswered:
            self.outcomes.append(last := Outcome(self._unanswered.pop(0), message))
            self.stale = [name for name in last.effects.stale or self.stale if name not in last.effects.changed]
            if self.stale and not self.is_stuck:
                self.objection = f"Change the name in {self.stale[0]}."
            elif message.status == "ok" and self._objections < MOST_OBJECTIONS:
                self.objection = next(self._left_undone(), "")
                self._objections += bool(self.objection)

    @property
    def has_acted(self) -> bool:
        return any(
            one.effects.changed or (one.result.status == "ok" and WRITES_TO_GIT.search(one.call.subject))
            for one in self.outcomes
        )

    @property
    def is_stuck(self) -> bool:
        outcomes = [(call.name, call.arguments, result.text) for call, result in self.outcomes]
        return bool(outcomes) and outcomes[-1] in outcomes[:-1]

    @property
    def failures(self) -> int:
        """In a row, up to now."""
        return len(list(takewhile(lambda one: one.result.status == "failed", reversed(self.outcomes))))

    def _left_undone(self) -> Iterator[str]:
        last, task = self.outcomes[-1], self.task
        plans_a_change = ORDERS_A_CHANGE.search(self._plan)  # Its plan is in English, whatever the message is in.
        if task.files and not self.has_acted and not task.only_asks and (task.orders_a_change or plans_a_change):
            yield "No file has been changed."
        known = [text for one in self.outcomes for text in (one.call.arguments, one.result.text)]
        yield from (f"No step has used '{words}'." for words in task.quotes if not any(words in one for one in known))
        if last.effects.changed and task.faulty:
            script = task.test or task.faulty[0]
            yield f"RUN {RUN_BY[script[-3:]]} {script} to see that it works now."
        if not self.has_acted and task.files_named_in(last.call.subject) and FOUND_NOTHING.search(last.result.text):
            yield "That found nothing, so it has a mistake."
