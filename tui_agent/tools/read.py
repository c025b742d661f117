"""The `read` tool."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tui_agent.base.errors import reason
from tui_agent.base.events import Approval
from tui_agent.base.messages import Result
from tui_agent.base.text import byte_size, count
from tui_agent.base.tokens import within_tokens
from tui_agent.context.knowledge.attachments import IMAGE_LIMIT, as_image
from tui_agent.tools.arguments import Arguments, argument
from tui_agent.tools.tool import Action, Tool, ToolError, Workplace
from tui_agent.workspace.files.disk import fingerprint, open_regular
from tui_agent.workspace.files.edits import as_shown, decode

EDIT_LIMIT = 10_000_000  # A larger file can be read, but not changed by a tool.


@dataclass
class ReadArguments(Arguments):
    path: str
    offset: int = argument(1, ge=0, description="First line, from 1")
    limit: int | None = argument(None, gt=0, description="Lines")


class Read(Tool[ReadArguments]):
    name = "read"
    description = "Read a text file or an image."
    arguments = ReadArguments
    is_concurrent = True

    async def prepare(self, arguments: ReadArguments, call_id: str) -> Action:
        path = self.place.access.locate(arguments.path)

        async def run() -> Result:
            try:
                result = await asyncio.to_thread(_read, path, arguments, self.place)
            except OSError as error:
                raise ToolError(f"Cannot read {arguments.path}: {reason(error)}.") from None
            self.place.seen.update(result.seen or {})
            return result

        if self.place.access.reads_freely(arguments.path, path):
            return Action(run)
        return Action(
            run, Approval("Let the model read this file?", f"{path}\nIt is outside the project, or may hold secrets.")
        )


def _read(path: Path, arguments: ReadArguments, place: Workplace) -> Result:
    token_limit = place.token_limit()
    with open_regular(path) as file:
        start = file.read(EDIT_LIMIT + 1)
        seen = {str(path): fingerprint(start)} if len(start) <= EDIT_LIMIT and str(path).isprintable() else None
        if image := as_image(start):
            if len(start) > IMAGE_LIMIT:
                raise ToolError(f"{arguments.path} is an image over {byte_size(IMAGE_LIMIT)}. Make a smaller copy.")
            return Result(f"The image {arguments.path}", image=image)
        if b"\0" in start[:8192]:
            raise ToolError(f"{arguments.path} is binary, or UTF-16. Look at it with a command, such as file or iconv.")
        first = max(1, arguments.offset)
        if (skipped := _skip_lines(file, first - 1)) < first - 1 or not (data := file.read(token_limit * 8)):
            return Result("" if place.is_script else f"[The file has {count(skipped, 'line')}.]", seen=seen)
        has_more = bool(file.read(1))

    whole = as_shown(decode(data))
    if place.is_script:
        text = _whole_lines(whole, len(whole), arguments.limit)
        if has_more and text == whole:
            raise ToolError(
                f"{arguments.path} is over {byte_size(len(data))}. Read it in parts, with offset and limit."
            )
        return Result(text, seen=seen)
    text = within_tokens(lambda size: _whole_lines(whole, size, arguments.limit), token_limit)
    if has_more or len(text) < len(whole):
        last = first + text.count("\n", 0, -1)
        total = f" of {start.count(10, 0, -1) + 1}" if len(start) <= EDIT_LIMIT else ""
        cut = "" if text.endswith("\n") else f"\n[Line {last} is cut short: see the rest with a command.]\n"
        text += f"{cut}[Lines {first}-{last}{total}. Go on with offset={last + 1}.]"
    return Result(text or "[The file is empty.]", seen=seen)


def _skip_lines(file: BinaryIO, wanted: int) -> int:
    """Moves to just after that many lines, and returns how many there were."""
    file.seek(0)
    skipped, block = 0, b""
    while skipped < wanted and (more := file.read(1 << 20)):
        block = more
        if skipped + block.count(b"\n") >= wanted:
            file.seek(-len(block.split(b"\n", wanted - skipped)[-1]), 1)
            return wanted
        skipped += block.count(b"\n")
    return skipped + (block[-1:] not in (b"", b"\n"))


def _whole_lines(text: str, size: int, most_lines: int | None) -> str:
    if len(text) > size:
        text = text[: text.rfind("\n", 0, size) + 1 or size]
    if most_lines and text.count("\n") >= most_lines:
        text = text[: len(text) - len(text.split("\n", most_lines)[-1])]
    return text
