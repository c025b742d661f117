"""The shell tools: `bash`, and `sh` for --bare."""

import re
import shlex
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from tui_agent.base.events import Approval, Decision
from tui_agent.base.messages import Result
from tui_agent.base.project import CONFINED_MODES, Order, Refusal
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Caller, Pending, Tool, ToolError

SHOWS_A_DIFF = re.compile(r"\bgit (--no-pager )?(diff|show)\b")  # A review needs all of it.


@dataclass
class ShArguments:
    command: str = argument(min_length=1)


@dataclass
class BashArguments(ShArguments):
    timeout: float = argument(120, "Seconds, default 120; then it goes on as a job", gt=0)
    background: bool = False
    allow: tuple[str, ...] = argument((), "If sandboxed, ask for read:PATH, write:PATH or net:localhost:PORT")
    unsandboxed: bool = argument(False, "Last resort if the sandbox blocks it")


A = TypeVar("A", bound=ShArguments)


class ShellTool(Tool[A]):
    def __init__(self, caller: Caller, has_job_tool: bool = False) -> None:
        super().__init__(caller)
        self._has_job_tool = has_job_tool

    async def start(self, arguments: A, call_id: str) -> Result | Pending:
        caller, given = self.caller, dict(vars(arguments))
        order = Order(
            token_limit=caller.largest_token_limit if SHOWS_A_DIFF.search(arguments.command) else caller.token_limit,
            call_id=call_id,
            is_for_script=caller.is_script,
            wants=given.pop("allow", ()),
            **given,
        )
        if "\0" in order.command:
            raise ToolError("A command cannot hold a NUL character. Write it as an escape, such as printf '\\0'.")
        if caller.workspace.mode in CONFINED_MODES and not order.unsandboxed:
            return await self._run(order)
        if caller.workspace.mode != "ask":
            return self._once_approved(order)
        named = await caller.heeding(
            partial(caller.workspace.secrets_named, order.command), partial(_only_looks, order)
        )
        return self._once_approved(
            order, f"No allow rule covers a command that names {', '.join(named[:5])}." * bool(named)
        )

    def _once_approved(self, order: Order, remark: str = "") -> Pending:
        workspace, how = self.caller.workspace, " in the background" if order.background else ""
        if order.unsandboxed and workspace.mode == "plan":
            raise Refusal("Not run: in plan mode nothing leaves the sandbox.")
        order = replace(order, unsandboxed=order.unsandboxed and workspace.mode == "auto")

        async def run(decision: Decision) -> Result | Pending:
            if (decision.takes_auto and workspace.mode != "auto") or (order.unsandboxed and workspace.mode == "plan"):
                return self._once_approved(order, remark)  # It was approved for another boundary than there now is.
            result = await self._run(replace(order, command=decision.edited or order.command))
            change = f"The user edited the command. This ran instead: {decision.edited}\n" if decision.edited else ""
            return replace(result, text=change + result.text)

        if order.unsandboxed:
            return Pending(Approval(f"Run this{how} outside the sandbox?", order.command, "unsandboxed"), run)
        return Pending(Approval(f"Run this command{how}?", order.command, "command", remark=remark), run)

    async def _run(self, order: Order) -> Result:
        caller = self.caller
        order = replace(order, mode=caller.workspace.mode, is_guided=caller.is_guided())
        emit = caller.screens.following(caller.emit)
        run = partial(caller.workspace.run, order, emit, caller.reports.append, ask=caller.ask_for_grant(order))
        result = await caller.heeding(run, partial(_only_looks, order))
        result = await caller.screens.added_to(result, caller.token_limit)
        if not order.background:
            caller.await_end_of(result.run)
        return replace(result, text=result.text + self._advice(result))

    def _advice(self, result: Result) -> str:
        if not result.run or not result.run.is_live or self._has_job_tool:
            return ""
        return f"\n[Follow it: tail {shlex.quote(result.run.models_log)} ; stop it with pkill.]"


class Bash(ShellTool[BashArguments]):
    name = "bash"
    description = (
        "Run a command in a fresh bash in the project folder. "
        "Output past 16,000 tokens, or fewer in a small window, is cut, and kept whole in a log."
    )
    arguments = BashArguments


class Sh(ShellTool[ShArguments]):
    name = "sh"
    description = "Run a shell command."
    arguments = ShArguments
    freeform = "command"


def _only_looks(order: Order) -> bool:
    from tui_agent.tools.approval.bash_syntax import only_looks

    return only_looks(order.command)
