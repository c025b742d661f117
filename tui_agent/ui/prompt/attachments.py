"""The row above the prompt that shows what a message will take along, and the files that pasting makes."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.files import WHERE_TO_WRITE, open_private
from tui_agent.base.mentions import dropped_in, written
from tui_agent.base.project import NamedFile
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import byte_size, one_line
from tui_agent.ui.scheduling import restart

if TYPE_CHECKING:
    from tui_agent.agent.agent import Agent

PAUSE = 0.1  # Seconds without a key before the files are looked for.
LONGEST = 1_000_000  # Characters of a message that are searched while it is typed.
KEPT_SECONDS = 14 * 86_400


class Attachments(Widget):
    def __init__(self, agent: Callable[[], "Agent | None"]) -> None:
        super().__init__()
        self._agent = agent
        self._shown = Content()

    def follow(self, message: str, typed: str, unfinished: Callable[[], str]) -> None:
        """An `@name` in a folded paste is likely code, and an `unfinished` one is still being completed."""
        if message.startswith("!") or not ("@" in message or "/" in message):
            self.workers.cancel_node(self)
            self._show([])
        else:
            restart(self, "look", self._look, message[:LONGEST], typed, unfinished)

    async def as_mentions(self, paste: str) -> str:
        """The paste as it is, unless it is the paths of files that were dropped on the terminal."""
        if not (dropped := dropped_in(paste)) or not (agent := self._agent()):
            return paste
        try:
            files = await agent.describe_files(dropped)
        except AgentError:  # The project's machine is out of reach.
            return paste
        names = [file.name for file in files if file and file.goes_unasked]
        return "".join(f"{written(name)} " for name in names) if len(names) == len(files) else paste

    def render(self) -> Content:
        return self._shown

    async def _look(self, message: str, typed: str, unfinished: Callable[[], str]) -> None:
        await asyncio.sleep(PAUSE)
        try:
            named = await agent.files_named_in(message) if (agent := self._agent()) else []
        except AgentError:  # Sending it will say why.
            named = []
        typed = typed.removesuffix(unfinished())
        files = dict.fromkeys(file for _, file in named if file)
        missing = [one.spellings[0] for one, file in named if not file and one.spellings[-1] in typed]
        warnings = [Content.styled(f"@{one_line(name, 40)} is not a file", "$warning") for name in missing]
        self._show([*warnings, *map(_label, sorted(files, key=lambda file: not file.objection))])

    def _show(self, labels: list[Content]) -> None:
        if labels or self.display:
            self._shown, self.display = Content("  ").join(labels), bool(labels)
            self.refresh(layout=True)


def saved_image(data: bytes) -> str:
    """Its path. It is kept for a while, as the history may bring its message back."""
    folder = FOLDERS.user_cache_path / "pasted"
    for old in folder.glob("*.png"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > KEPT_SECONDS:
                old.unlink()
    path = folder / f"{time.strftime('%H%M%S')}-{os.urandom(2).hex()}.png"
    try:
        with os.fdopen(open_private(path, os.O_WRONLY), "wb") as file:
            file.write(data)
    except OSError as error:
        raise AgentError(f"Cannot save the image in {folder}: {reason(error)}. {WHERE_TO_WRITE}") from None
    return str(path)


def _label(file: NamedFile) -> Content:
    name = one_line(Path(file.name).name, 40)
    if file.objection:
        return Content.styled(f"✗ {name}: {file.objection}", "$error")
    secret = (" may hold secrets", "$warning") if file.is_secret and not file.is_image else ""
    facts = f" ({'image, ' * file.is_image}{byte_size(file.size)})"
    return Content.assemble((f"+ {name}", "$primary"), (facts, "$foreground-muted"), secret)
