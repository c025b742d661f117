"""Turns `@path` in a message into attached files."""

import re

from tui_agent.base.events import Emit, Notice
from tui_agent.base.messages import Attachment
from tui_agent.workspace.workspace import Workspace

MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
TRAILING = re.compile(r"""(:\d+(-\d+)?)?[.,;:!?)'"]{0,9}$""")  # Line numbers and punctuation.


async def attachments_in(text: str, workspace: Workspace, emit: Emit) -> tuple[Attachment, ...]:
    """A mention that names no file, such as a decorator, stays plain text."""
    mentions = [[quoted or bare, TRAILING.sub("", bare)] for quoted, bare in dict.fromkeys(MENTION.findall(text))]
    attached = {}
    for found in await workspace.attachments(mentions) if mentions else ():
        if isinstance(found, Notice):
            emit(found)
        elif found:
            attached[found.path] = found
    return tuple(attached.values())
