"""Decides which of the files that a message names go with it, and reads them."""

import asyncio
from dataclasses import replace

from tui_agent.base.events import Emit, Notice
from tui_agent.base.images import within_limits
from tui_agent.base.mentions import Mention, mentions_in
from tui_agent.base.messages import Attachment
from tui_agent.base.project import NamedFile
from tui_agent.workspace.workspace import Workspace


async def named_in(text: str, workspace: Workspace) -> list[tuple[Mention, NamedFile | None]]:
    """Each mention that is meant to attach something, with its file if there is one."""
    mentions = mentions_in(text)
    files = await workspace.describe([one.spellings for one in mentions]) if mentions else []
    return [(one, file) for one, file in zip(mentions, files, strict=True) if one.is_explicit or _is_dropped(one, file)]


async def attachments_in(text: str, workspace: Workspace, emit: Emit) -> tuple[Attachment, ...]:
    """A mention that names no file, such as a decorator, stays plain text."""
    mentions, attached = [list(one.spellings) for one, _ in await named_in(text, workspace)], {}
    for found in await workspace.attachments(mentions) if mentions else ():
        if isinstance(found, Notice):
            emit(found)
        elif found:
            image = found.image and await asyncio.to_thread(within_limits, found.image, found.path)
            attached[found.path] = replace(found, image=image)
    return tuple(attached.values())


def _is_dropped(mention: Mention, file: NamedFile | None) -> bool:
    """A path in a pasted traceback is no wish to send that file."""
    return bool(file and file.goes_unasked and (file.is_image or mention.is_escaped))
