"""What a turn did to the files, and what taking that back would do."""

import stat
from dataclasses import field
from typing import Literal

from tui_agent.base.data import data, entity

# Who changed a file. It was the agent; or it changed while a command of the agent's ran, which anyone else might have
# done too; or it changed while only a job ran, or beside a command of another instance.
Author = Literal["agent", "command", "unknown"]
Taken = Literal["both", "files", "conversation"]  # What is taken back of a turn.


@data
class Change:
    """A file or folder before and after, each as the text of a `Version`. Empty where there was none."""

    old: str
    new: str
    author: Author = "command"


@entity
class Checkpoint:
    """Every path in it is percent-encoded, and is relative to `folder` unless it lies outside."""

    store: str = ""
    changes: dict[str, Change] = field(default_factory=dict)
    folder: str = ""  # Where the turn ran.
    inode: int = 0  # That folder's, by which it is known after a rename.
    spans: tuple[tuple[int, int], ...] = ()  # When its commands ran, in nanoseconds.
    unlisted: tuple[str, ...] = ()  # The folders that were not looked into.
    lasting: tuple[str, ...] = ()  # A sentence for each thing that it did to git, which no undo takes back.
    problem: str = ""  # Why there is no snapshot.
    not_covered: tuple[str, ...] | None = None  # This and the next are in format version 1 only, and are not encoded.
    empty_folders: tuple[str, ...] | None = None
    type: Literal["checkpoint"] = "checkpoint"

    @property
    def file_count(self) -> int:
        """Of its changes, those that are not only to a folder."""
        modes = ((int(text.split()[0], 8) for text in (one.old, one.new) if text) for one in self.changes.values())
        return sum(not all(map(stat.S_ISDIR, pair)) for pair in modes)


@data
class Choice:
    """One of several things that are approved together, and that can each be left out."""

    label: str
    note: str = ""
    is_chosen: bool = True
    diff: str = ""


@data
class Preview:
    choices: tuple[Choice, ...]
    remarks: tuple[str, ...]  # What cannot be restored, and what is in doubt.


@data
class Restored:
    aside: str  # The folder that holds what was removed or overwritten. Empty if nothing was.
    left: int  # How many of the changes stay.
    checkpoint: Checkpoint | None = None  # Of the restoring itself.


@data
class FileDiff:
    name: str
    text: str
    added: int
    removed: int
