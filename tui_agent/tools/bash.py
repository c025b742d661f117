"""The shell tools: `bash`, and `sh` for --bare."""

import shlex
from dataclasses import dataclass, replace
from typing import TypeVar

from tui_agent.base.events import Approval, Decision
from tui_agent.base.messages import Result
from tui_agent.base.project import CONFINED_MODES, Order
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Caller, Pending, Tool, ToolError


@dataclass
class ShArguments:
    command: str = argument(min_length=1)


@dataclass
class BashArguments(ShArguments):
    timeout: float = argument(120, "Seconds, default 120; then it goes on as a job", gt=0)
    background: bool = False
    unsandboxed: bool = argument(False, "Last resort if a sandbox blocks it. Asks the user")


A = TypeVar("A", bound=ShArguments)


class ShellTool(Tool[A]):
    def __init__(self, caller: Caller, has_job_tool: bool = False) -> None:
        super().__init__(caller)
        self._has_job_tool = has_job_tool

    async def start(self, arguments: A, call_id: str) -> Result | Pending:
        caller = self.caller
        order = Order(token_limit=caller.token_limit, call_id=call_id, is_bare=caller.is_script, **vars(arguments))
        if "\0" in order.command:
            raise ToolError("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")

        async def run(decision: Decision) -> Result:
            edited = replace(order, command=decision.edited or order.command)
            result = await caller.workspace.run(edited, caller.screens.following(caller.emit), caller.reports.append)
            result = await caller.screens.added_to(result, caller.token_limit)
            change = f"The user edited the command. This ran instead: {decision.edited}\n" if decision.edited else ""
            return replace(result, text=change + result.text + self._advice(result))

        how = " in the background" if order.background else ""
        if caller.workspace.mode not in CONFINED_MODES:
            return Pending(Approval(f"Run this command{how}?", order.command, "command"), run)
        if order.unsandboxed:
            return Pending(Approval(f"Run this{how} outside the sandbox?", order.command, "unsandboxed"), run)
        order = replace(order, must_be_confined=True)
        return await run(Decision(True))

    def _advice(self, result: Result) -> str:
        if not result.run or not result.run.is_live or self._has_job_tool:
            return ""
        return f"\n[Follow it: tail {shlex.quote(result.run.log)} ; stop it with pkill.]"


class Bash(ShellTool[BashArguments]):
    name = "bash"
    description = "Run a command in a fresh bash in the project folder. Long output is cut, and kept whole in a log."
    arguments = BashArguments


class Sh(ShellTool[ShArguments]):
    name = "sh"
    description = "Run a shell command."
    arguments = ShArguments
    freeform = "command"
