"""The `edit` and `write` tools, which differ only in how they arrive at a file's new bytes."""

import asyncio
import contextlib
import os
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tui_agent.base.errors import reason
from tui_agent.base.events import Approval
from tui_agent.base.messages import Result
from tui_agent.base.text import byte_size, count, well_formed
from tui_agent.tools.arguments import Arguments, argument
from tui_agent.tools.read import EDIT_LIMIT
from tui_agent.tools.tool import Action, Tool, ToolError
from tui_agent.workspace.files import edits
from tui_agent.workspace.files.diffs import unified
from tui_agent.workspace.files.disk import fingerprint, open_regular, replace_file


@dataclass
class FileArguments(Arguments):
    path: str


@dataclass
class EditArguments(FileArguments):
    old: str = argument(min_length=1)
    new: str = argument()
    all: bool = False


@dataclass
class WriteArguments(FileArguments):
    content: str


A = TypeVar("A", bound=FileArguments)


class FileChange(Tool[A]):
    @abstractmethod
    def changed(self, before: bytes | None, arguments: A, may_quote: bool) -> tuple[bytes, str]:
        """The new bytes, and what to tell the model."""

    async def prepare(self, arguments: A, call_id: str) -> Action:
        path = self.place.access.locate(arguments.path)
        label = well_formed(self.place.access.label(path))
        before = _current(path, label)
        if before is not None and self.place.seen.get(str(path)) not in (None, fingerprint(before)):
            raise ToolError(f"{label} has changed since you read it, so it was left alone. Read it again.")
        may_quote = str(path) in self.place.seen or self.place.access.reads_freely(arguments.path, path)
        after, summary = await asyncio.to_thread(self.changed, before, arguments, may_quote)
        diff = await asyncio.to_thread(unified, label, before, after)

        async def run() -> Result:
            sandbox = self.place.access.sandbox
            is_scratch = sandbox and path.is_relative_to(sandbox.temp)
            async with contextlib.nullcontext() if is_scratch else self.place.tracker.writing(path):
                if _current(path, label) != before:
                    raise ToolError(f"{label} changed while waiting for approval, so it was left alone. Read it again.")
                try:
                    replace_file(path, after)
                except OSError as error:
                    raise ToolError(f"Cannot write {label}: {reason(error)}.") from None
                self.place.seen.update(seen := {well_formed(str(path)): fingerprint(after)})
            return Result(summary, diff=diff, seen=seen)

        access = self.place.access
        if access.writes_freely(path):
            return Action(run)
        question = f"{'Create' if before is None else 'Change'} {label}?"
        coverable = label if access.is_ordinary(arguments.path, path) else ""
        return Action(run, Approval(question, diff, "change", path=coverable))


class Edit(FileChange[EditArguments]):
    name = "edit"
    description = "Replace the exact text `old` with `new` in a file. `old` must match once, unless `all` is true."
    arguments = EditArguments

    def changed(self, before: bytes | None, arguments: EditArguments, may_quote: bool) -> tuple[bytes, str]:
        if before is None:
            raise ToolError(f"There is no file {arguments.path}. Check the path, or create it with write.")
        if arguments.old == arguments.new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        try:
            after, places = edits.edit(before, arguments.old, arguments.new, arguments.all)
        except edits.NoSingleMatch as problem:  # Its text quotes the file, which nobody has approved.
            raise ToolError(str(problem) if may_quote else "`old` does not match once. Read the file first.") from None
        return after, f"Edited {arguments.path} in {count(places, 'place')}."


class Write(FileChange[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of it. Missing folders are made."
    arguments = WriteArguments

    def changed(self, before: bytes | None, arguments: WriteArguments, may_quote: bool) -> tuple[bytes, str]:
        after = edits.rewrite(before or b"", arguments.content)
        return after, f"Wrote {arguments.path} ({byte_size(len(after))})."


def _current(path: Path, label: str) -> bytes | None:
    try:
        with open_regular(path) as file:
            data = file.read(EDIT_LIMIT + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot change {label}: {reason(error)}.") from None
    if len(data) > EDIT_LIMIT:
        raise ToolError(f"{label} is over {byte_size(EDIT_LIMIT)}. Change it with a command.")
    if not os.access(path, os.W_OK):
        raise ToolError(f"Cannot change {label}: it is read-only.")
    return data
