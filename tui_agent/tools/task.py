"""The `task` tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from tui_agent.base.messages import Result
from tui_agent.tools.arguments import Arguments, argument
from tui_agent.tools.tool import Action, Tool, Workplace


@dataclass
class TaskArguments(Arguments):
    prompt: str = argument(min_length=1)


class Task(Tool[TaskArguments]):
    name = "task"
    description = "Give a job to a sub-agent that sees only `prompt`, and get its answer. Several run at the same time."
    arguments = TaskArguments
    is_concurrent = True

    def __init__(self, place: Workplace, run_subagent: Callable[[str, str], Awaitable[Result]]) -> None:
        super().__init__(place)
        self._run_subagent = run_subagent

    async def prepare(self, arguments: TaskArguments, call_id: str) -> Action:
        return Action(lambda: self._run_subagent(arguments.prompt, call_id))
