"""The `remember` tool."""

from dataclasses import dataclass
from typing import Literal

from tui_agent.base.events import Approval, Decision
from tui_agent.base.messages import Result
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Caller, Pending, Tool, ToolError


@dataclass
class RememberArguments:
    fact: str = argument(min_length=1, max_length=400)
    files: tuple[str, ...] = argument((), "That it is about")
    replaces: int | None = argument(None, "Number of a memory that this corrects", gt=0, lt=1 << 62)
    scope: Literal["project", "user"] = "project"


class Remember(Tool[RememberArguments]):
    name = "remember"
    description = "Save one short, lasting fact for later sessions."
    arguments = RememberArguments

    def __init__(self, caller: Caller, origin: str) -> None:
        super().__init__(caller)
        self._origin = origin

    async def start(self, arguments: RememberArguments, call_id: str) -> Pending:
        from tui_agent.context.knowledge.memory import Memories

        memories, fact = Memories(self.caller.workspace), " ".join(arguments.fact.split())
        old = memories.superseded_by(fact, arguments.replaces, arguments.scope == "user")
        if arguments.replaces and not old:
            raise ToolError(f"There is no memory #{arguments.replaces}. Leave `replaces` out to save a new one.")
        is_users = arguments.scope == "user" or bool(old and not old.project)

        async def save(_: Decision) -> Result:
            number = await memories.save(fact, is_users=is_users, origin=self._origin, files=arguments.files, old=old)
            return Result(f"Saved as memory #{number}{', in place of what it said before' if old else ''}.")

        question = f"Remember this for {'all your projects' if is_users else 'this project'}?"
        return Pending(Approval(question, f"{fact}\nIt replaces {await memories.dated(old)}" if old else fact), save)
