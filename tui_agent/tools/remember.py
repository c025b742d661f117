"""The `remember` tool."""

from dataclasses import dataclass
from typing import Literal

from tui_agent.base.events import Approval
from tui_agent.base.messages import Result
from tui_agent.tools.arguments import Arguments, argument
from tui_agent.tools.tool import Action, Tool, ToolError, Workplace


@dataclass
class RememberArguments(Arguments):
    fact: str = argument(min_length=1, max_length=400)
    files: tuple[str, ...] = argument((), description="That it is about")
    replaces: int | None = argument(None, gt=0, lt=1 << 62, description="Number of a memory that this corrects")
    scope: Literal["project", "user"] = "project"


class Remember(Tool[RememberArguments]):
    name = "remember"
    description = "Save one short, lasting fact for later sessions."
    arguments = RememberArguments

    def __init__(self, place: Workplace, origin: str) -> None:
        super().__init__(place)
        self._origin = origin

    async def prepare(self, arguments: RememberArguments, call_id: str) -> Action:
        from tui_agent.context.knowledge.memory import Memories

        memories, fact = Memories(self.place.access.project), " ".join(arguments.fact.split())
        files, is_users = [self.place.access.locate(name) for name in arguments.files], arguments.scope == "user"
        old = memories.superseded_by(fact, arguments.replaces, is_users)
        if arguments.replaces and not old:
            raise ToolError(f"There is no memory #{arguments.replaces}. Leave `replaces` out to save a new one.")
        is_users |= bool(old and not old.project)

        async def run() -> Result:
            number = memories.save(fact, is_users=is_users, origin=self._origin, files=files, old=old)
            return Result(f"Saved as memory #{number}{', in place of what it said before' if old else ''}.")

        question = f"Remember this for {'all your projects' if is_users else 'this project'}?"
        return Action(run, Approval(question, f"{fact}\nIt replaces {old.dated}" if old else fact))
