"""The `edit` and `write` tools, which differ only in how they arrive at a file's new bytes."""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from tui_agent.base.events import Approval
from tui_agent.base.messages import Result
from tui_agent.base.project import Edit, Guarded, Proposal
from tui_agent.tools.arguments import argument
from tui_agent.tools.read import to_read
from tui_agent.tools.tool import Pending, Tool, ToolError


@dataclass
class EditArguments:
    path: str
    old: str = argument(min_length=1)
    new: str = argument()
    all: bool = False


@dataclass
class WriteArguments:
    path: str
    content: str


A = TypeVar("A")


class FileChange(Tool[A]):
    async def _change(self, edit: Edit, approved: str = "", agreed: Proposal | None = None) -> Result | Pending:
        caller = self.caller
        found = await caller.heeding(partial(caller.workspace.change, edit, caller.seen, approved, agreed))
        if isinstance(found, Guarded):
            return Pending(to_read(found), lambda _: self._change(edit, approved=found.path))
        if isinstance(found, Proposal):
            question = f"{'Create' if found.before is None else 'Change'} {found.label}?"
            rule, path = ("edit:.", found.label) if found.is_ordinary else (None, "")
            return Pending(
                Approval(question, found.diff, "change", rule=rule, path=path),
                lambda _: self._change(edit, agreed=found),
            )
        return found


class EditTool(FileChange[EditArguments]):
    name = "edit"
    description = "Replace the exact text `old` with `new` in a file. `old` must match once, unless `all` is true."
    arguments = EditArguments

    async def start(self, arguments: EditArguments, call_id: str) -> Result | Pending:
        if arguments.old == arguments.new:
            raise ToolError("`old` and `new` are the same, so there is nothing to change.")
        return await self._change(self.edit_in(arguments))

    def edit_in(self, arguments: EditArguments) -> Edit:
        return Edit(arguments.path, arguments.new, arguments.old, arguments.all, self.caller.guided_task)


class Write(FileChange[WriteArguments]):
    name = "write"
    description = "Create a file, or replace all of it. Missing folders are made."
    arguments = WriteArguments

    async def start(self, arguments: WriteArguments, call_id: str) -> Result | Pending:
        return await self._change(self.edit_in(arguments))

    def edit_in(self, arguments: WriteArguments) -> Edit:
        return Edit(arguments.path, arguments.content, guided_task=self.caller.guided_task)
