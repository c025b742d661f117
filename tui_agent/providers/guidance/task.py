"""What a message asks of a small model, as far as its words and the files that go with it tell."""

import re
from functools import cached_property
from os.path import basename

from tui_agent.base.messages import Attachment, User
from tui_agent.base.project import NOT_SHOWN

SENTENCE_START = r"(?:^|[.!;:] |\b(?:please|can you|could you),? )"
CHANGING = "fix|repair|correct|mend|change|set|update|edit|modify|replace|rename|extend|add(?! up)|create|define"
ORDERS_A_CHANGE = re.compile(rf"(?im){SENTENCE_START}(?:{CHANGING})\b")
MOVES_A_FILE = re.compile(rf"(?i){SENTENCE_START}(rename|move|copy|delete|remove) (the file )?\S+\.\w+\b(?!\()")
RENAMES = re.compile(r"(?i)\brename|\b(change|replace|give)\b.*\bname\b|\bbe (called|named)\b")
TELLS_OF_A_FAULT = re.compile(r"(?i)\bfail|error|crash|broken|(not|n't) (start|run|work|pass)|\bpassing\b")
ONLY_ASKS = re.compile(r"(?i)\b(explain|don't change|do not change)\b|^(?!.*\b(can|could|would|will) you\b).*\?\s*\Z")
SMALL_TALK = re.compile(
    r"(?i)(\W*\b(hi|hello|hey|there|thanks|thank you|good (morning|evening|night)|bye|that.s all|for today)\b)+\W*"
)
ABOUT_HERE = re.compile(r"(?i)\b(this (project|repo\w*|folder|directory|machine|package|app|service)|in here|am I)\b")
CODE_NAME = re.compile(r"(?a)(?<= )(?:\w+_\w+|\w*[A-Z]\w+|(?:(?<=function )|(?<=method )|(?<=variable ))\w+)")
QUOTED = re.compile(r"""(?<!\w)['"]([^'"\n]{3,80})['"](?!\w)""")
IS_A_TEST = re.compile("test|check|spec")
RUN_BY = {".py": "python3", ".sh": "bash", ".js": "node"}
READ = 2000  # Characters of a message.


class Task:
    def __init__(self, message: User) -> None:
        self.text, self.files = message.text[:READ], message.attachments
        self.named = self.files_named_in(self.text)
        self.orders_a_change = bool(ORDERS_A_CHANGE.search(self.text))
        self.only_asks = bool(ONLY_ASKS.search(self.text))  # So no step that changes anything is forced on it.
        self.is_small_talk = bool(SMALL_TALK.fullmatch(self.text))

    def files_named_in(self, text: str) -> list[Attachment]:
        return [file for file in self.files if not file.path.endswith("/") and basename(file.path) in text]

    @property
    def needs_a_step(self) -> bool:
        """Its own sorting of a message is unsure, so the plainest cases are sorted for it."""
        return bool(self.named or (self.orders_a_change if self.files else ABOUT_HERE.search(self.text)))

    @property
    def test(self) -> str:
        """One that is said to fail."""
        return next((name for name in self._scripts_with_a_fault if IS_A_TEST.search(basename(name))), "")

    @property
    def faulty(self) -> list[str]:
        """The other scripts that go with a fault which is to be mended."""
        return [] if self.only_asks else [name for name in self._scripts_with_a_fault if name != self.test]

    @property
    def folder(self) -> str:
        """The one whose files are to be moved or removed."""
        return next((file.path for file in self.files if file.path.endswith("/") and not self.only_asks), "")

    @property
    def unseen(self) -> str:
        """A file that the message is about, and that it has to read for itself."""
        return next((file.path for file in self.files if file.text == NOT_SHOWN), "")

    @property
    def moves_a_file(self) -> bool:
        return bool((order := MOVES_A_FILE.search(self.text)) and self.files_named_in(order[0]))

    @property
    def quotes(self) -> list[str]:
        """Words in quotes that no file has yet."""
        return [words for words in QUOTED.findall(self.text) if not any(words in file.text for file in self.files)]

    @cached_property
    def names_to_replace(self) -> list[str]:
        """Those that look like code and are in several files, if it asks to rename something everywhere."""
        if self.only_asks or self.named or not RENAMES.search(self.text):
            return []
        held = [set(re.findall(r"\w+", file.text)) for file in self.files]
        return [name for name in dict.fromkeys(CODE_NAME.findall(self.text)) if sum(name in one for one in held) > 1]

    @cached_property
    def _scripts_with_a_fault(self) -> list[str]:
        has_a_fault = self.named and TELLS_OF_A_FAULT.search(self.text)
        return [file.path for file in self.files if has_a_fault and file.path[-3:] in RUN_BY]
