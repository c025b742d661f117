"""The `read` tool."""

import asyncio
from dataclasses import dataclass, replace

from tui_agent.base.events import Approval
from tui_agent.base.images import within_limits
from tui_agent.base.messages import Result
from tui_agent.base.project import Guarded, Reading
from tui_agent.tools.arguments import argument
from tui_agent.tools.tool import Pending, Tool


@dataclass
class ReadArguments:
    path: str
    offset: int = argument(1, "First line, from 1", ge=0)
    limit: int | None = argument(None, "Lines", gt=0)


class Read(Tool[ReadArguments]):
    name = "read"
    description = "Read a text file or an image."
    arguments = ReadArguments
    is_concurrent = True

    async def start(self, arguments: ReadArguments, call_id: str) -> Result | Pending:
        caller = self.caller
        reading = Reading(arguments.path, arguments.offset, arguments.limit, caller.token_limit, caller.is_script)

        async def read(approved: str = "") -> Result | Pending:
            found = await caller.workspace.read(reading, approved)
            if isinstance(found, Guarded):
                return Pending(to_read(found), lambda _: read(found.path))
            return replace(
                found, image=found.image and await asyncio.to_thread(within_limits, found.image, reading.name)
            )

        return await read()


def to_read(file: Guarded) -> Approval:
    subject = f"{file.path}\n{'It may hold secrets.' if file.is_secret else 'It is outside the project.'}"
    return Approval("Let the model read this file?", subject, rule=f"read:{file.label}", path=file.label)
