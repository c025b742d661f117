"""How far a small model has got with a message, judged by what its steps did. Its own word cannot be taken."""

import re
from collections.abc import Iterator
from itertools import takewhile
from os.path import basename
from typing import NamedTuple

from tui_agent.base.messages import Attachment, Call, Effects, Message, Reply, Result, User
from tui_agent.base.project import NOT_SHOWN

SENTENCE_START = r"(?:^|[.!;:] |\b(?:please|can you|could you),? )"
CHANGING = "fix|repair|correct|mend|change|set|update|edit|modify|replace|rename|extend|add(?! up)|create|define"
ORDERS_A_CHANGE = re.compile(rf"{SENTENCE_START}(?:{CHANGING})\b", re.IGNORECASE | re.MULTILINE)
WRITES_TO_GIT = re.compile(r"\bgit (?!status|diff|log|show|grep|ls-files)")
TELLS_OF_A_FAULT = re.compile(r"\bfail|error|crash|broken|(not|n't) (start|run|work|pass)|\bpassing\b", re.IGNORECASE)
IS_A_TEST = re.compile("test|check|spec")
MOVES_A_FILE = re.compile(rf"{SENTENCE_START}(rename|move|copy|delete|remove) (the file )?\S+\.\w+\b(?!\()", re.I)
RENAMES = re.compile(r"\brename|\b(change|replace|give)\b.*\bname\b|\bbe (called|named)\b", re.IGNORECASE)
CODE_NAME = re.compile(r"(?<= )(?:\w+_\w+|\w*[A-Z]\w+|(?:(?<=function )|(?<=method )|(?<=variable ))\w+)", re.ASCII)
QUOTED = re.compile(r"""(?<!\w)['"]([^'"\n]{3,80})['"](?!\w)""")
FOUND_NOTHING = re.compile(r"no output\.$|\n0(\.0)?$")
RUN_BY = {".py": "python3", ".sh": "bash", ".js": "node"}
READ = 2000  # Characters of a message.
MOST_OBJECTIONS = 2  # In a turn, as they may be mistaken.


class Outcome(NamedTuple):
    call: Call
    result: Result

    @property
    def effects(self) -> Effects:
        return self.result.effects or Effects()


class Progress:
    """That of one turn, whose messages it follows."""

    def __init__(self, message: User) -> None:
        self.task, self.files = message.text, message.attachments
        has_a_fault = self.files_named_in(self.task) and TELLS_OF_A_FAULT.search(self.task[:READ])
        scripts = [file.path for file in self.files if has_a_fault and file.path[-3:] in RUN_BY]
        self.test = next((name for name in scripts if IS_A_TEST.search(basename(name))), "")  # It is said to fail.
        self.faulty = [name for name in scripts if name != self.test]  # The other scripts that go with a fault.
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
    def is_to_change(self) -> bool:
        """By the user's own words, or by the model's, which are in English whatever the user's are in."""
        return any(map(ORDERS_A_CHANGE.search, (self.task[:READ], self._plan)))

    @property
    def folder(self) -> str:
        """The one whose files are to be moved or removed."""
        return next((file.path for file in self.files if file.path.endswith("/")), "")

    @property
    def unseen(self) -> str:
        """A file that the message is about, and that it has to read for itself."""
        return next((file.path for file in self.files if file.text == NOT_SHOWN), "")

    @property
    def names_to_replace(self) -> list[str]:
        """Those in the message that look like code and are in several files, if it asks to rename something."""
        if not RENAMES.search(task := self.task[:READ]) or self.files_named_in(task):
            return []
        held = [set(re.findall(r"\w+", file.text)) for file in self.files]
        return [name for name in dict.fromkeys(CODE_NAME.findall(task)) if sum(name in one for one in held) > 1]

    @property
    def is_to_move_a_file(self) -> bool:
        return bool((order := MOVES_A_FILE.search(self.task[:READ])) and self.files_named_in(order[0]))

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

    def files_named_in(self, text: str) -> list[Attachment]:
        return [file for file in self.files if not file.path.endswith("/") and basename(file.path) in text]

    def _left_undone(self) -> Iterator[str]:
        last, task = self.outcomes[-1], self.task[:READ]
        if self.is_to_change and self.files and not self.has_acted:
            yield "No file has been changed."
        known = [text for one in self.outcomes for text in (one.call.arguments, one.result.text)]
        for words in QUOTED.findall(task):
            if not any(words in text for text in (*known, *(file.text for file in self.files))):
                yield f"No step has used '{words}'."
        if last.effects.changed and self.faulty:
            script = self.test or self.faulty[0]
            yield f"RUN {RUN_BY[script[-3:]]} {script} to see that it works now."
        if not self.has_acted and self.files_named_in(last.call.subject) and FOUND_NOTHING.search(last.result.text):
            yield "That found nothing, so it has a mistake."
