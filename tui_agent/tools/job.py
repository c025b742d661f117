"""The `job` tool."""

from dataclasses import dataclass

from tui_agent.base.events import Approval, Decision
from tui_agent.base.messages import Result
from tui_agent.base.project import Visit
from tui_agent.base.text import one_line
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Pending, Tool


@dataclass
class JobArguments:
    number: int
    input: str = argument("", "Typed as is: end a line with \\n")
    wait: float | None = argument(None, "Most seconds to wait for its end or next prompt", ge=0)
    stop: bool = False


class JobTool(Tool[JobArguments]):
    name = "job"
    description = "Type to, wait for or stop a command that is still running. Returns its new output."
    arguments = JobArguments

    async def start(self, arguments: JobArguments, call_id: str) -> Result | Pending:
        caller = self.caller
        visit = Visit(arguments.number, caller.token_limit, arguments.input, arguments.wait, arguments.stop)

        async def go(_: Decision | None = None) -> Result:
            result = await caller.workspace.visit(visit)
            if not visit.keys and visit.wait != 0:
                caller.await_end_of(result.run)
            return await caller.screens.added_to(result, caller.token_limit)

        if not (run := await caller.workspace.needs_approval_to_type(visit)):
            return await go()
        return Pending(
            Approval(f"Type this to job {run.number}, {one_line(run.command, 50)}?", visit.keys, "input"), go
        )
