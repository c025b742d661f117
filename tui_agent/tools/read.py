"""The `read` tool."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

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
    limit: int | None = argument(None, "Lines. Give it to get more at once", gt=0)


class Read(Tool[ReadArguments]):
    name = "read"
    description = "Read an image, or up to about 16,000 tokens of a text file."
    arguments = ReadArguments
    is_concurrent = True

    async def start(self, arguments: ReadArguments, call_id: str) -> Result | Pending:
        caller = self.caller
        tokens = caller.largest_token_limit if arguments.limit else caller.token_limit
        reading = Reading(arguments.path, arguments.offset, arguments.limit, tokens, caller.is_script)

        async def read(approved: str = "") -> Result | Pending:
            found = await caller.heeding(partial(caller.workspace.read, reading, approved), only_looks=lambda: True)
            if isinstance(found, Guarded):
                return Pending(to_read(found), lambda _: read(found.path))
            return replace(
                found, image=found.image and await asyncio.to_thread(within_limits, found.image, reading.name)
            )

        return await read()


def to_read(file: Guarded) -> Approval:
    subject = f"{file.path}\n{'It may hold secrets.' if file.is_secret else 'It is outside the project.'}"
    return Approval("Let the model read this file?", subject, rule=f"read:{file.label}", path=file.label)
