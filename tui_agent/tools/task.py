"""The `task` tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from tui_agent.base.messages import Result
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Caller, Tool


@dataclass
class TaskArguments:
    prompt: str = argument(min_length=1)


class Task(Tool[TaskArguments]):
    name = "task"
    description = "Give a job to a sub-agent that sees only `prompt`, and get its answer. Several run at the same time."
    arguments = TaskArguments
    is_concurrent = True

    def __init__(self, caller: Caller, run_subagent: Callable[[str, str], Awaitable[Result]]) -> None:
        super().__init__(caller)
        self._run_subagent = run_subagent

    async def start(self, arguments: TaskArguments, call_id: str) -> Result:
        return await self._run_subagent(arguments.prompt, call_id)
