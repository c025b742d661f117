"""The `job` tool."""

from dataclasses import dataclass

from tui_agent.base.events import Approval, Decision
from tui_agent.base.messages import Result
from tui_agent.base.project import Visit
from tui_agent.base.text import one_line
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Pending, Tool

USUAL_WAIT, WAIT_AFTER_TYPING = 120, 10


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
        workspace, usual = self.caller.workspace, WAIT_AFTER_TYPING if arguments.input else USUAL_WAIT
        wait = usual if arguments.wait is None else arguments.wait
        visit = Visit(arguments.number, self.caller.token_limit, arguments.input, wait, arguments.stop)
        if not (run := await workspace.needs_approval_to_type(visit)):
            return await workspace.visit(visit)

        async def type_it(_: Decision) -> Result:
            return await workspace.visit(visit)

        return Pending(
            Approval(f"Type this to job {run.number}, {one_line(run.command, 50)}?", visit.keys, "input"), type_it
        )
