"""The shell tools: `bash`, and `sh` for --bare."""

from functools import partial
from typing import TypeVar

from pydantic import Field

from tui_agent.events import Approval
from tui_agent.tools.tool import Action, Arguments, Tool, ToolError
from tui_agent.workspace.shell import DEFAULT_TIMEOUT, Shell


class ShArguments(Arguments):
    command: str = Field(min_length=1)


class BashArguments(ShArguments):
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, description="Seconds, default 120; then it becomes a background job")
    background: bool = False


A = TypeVar("A", bound=ShArguments)


class ShellTool(Tool[A]):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def prepare(self, arguments: A) -> Action:
        if "\0" in arguments.command:
            raise ToolError("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")
        run = partial(self._shell.run, arguments.command, **arguments.model_dump(exclude={"command"}))
        return Action(run, Approval("Run this command?", arguments.command, "command"))


class Bash(ShellTool[BashArguments]):
    name = "bash"
    description = "Run a command in a fresh bash in the project folder. Long output is cut, and kept whole in a log."
    arguments = BashArguments


class Sh(ShellTool[ShArguments]):
    name = "sh"
    description = "Run a shell command."
    arguments = ShArguments
    freeform = "command"
