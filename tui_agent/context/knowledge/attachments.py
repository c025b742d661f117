"""Turns `@path` in a message into attached files."""

import base64
import os
import re
from pathlib import Path

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.events import Emit, Notice
from tui_agent.base.messages import Attachment, Image, User
from tui_agent.base.text import byte_size, one_line, well_formed

TEXT_LIMIT = 2_000_000
IMAGE_LIMIT = 3_900_000  # As base64, just under the 5 MiB that Anthropic takes.
MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
TRAILING = re.compile(r"""(:\d+(-\d+)?)?[.,;:!?)'"]{0,9}$""")  # Line numbers and punctuation.
IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def with_attachments(text: str, project: Path, emit: Emit) -> User:
    """A mention that names no file, such as a decorator, stays plain text."""
    found: dict[str, Path] = {}
    for quoted, bare in dict.fromkeys(MENTION.findall(text)):
        # os.path, because Path raises on an unknown user and on a name that is too long.
        paths = {name: project / os.path.expanduser(name) for name in (quoted or bare, TRAILING.sub("", bare))}
        if name := next((name for name, path in paths.items() if os.path.isfile(path)), None):
            found[name] = paths[name]
        elif "/" in (name := quoted or bare) and os.path.isdir(paths[name].parent):
            emit(Notice(f"@{one_line(name)} is not a file, so it is sent as plain text."))
    return User(well_formed(text), tuple(_attach(well_formed(name), path) for name, path in found.items()))


def as_image(data: bytes) -> Image | None:
    for media_type, signature in IMAGE_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Image(media_type, base64.b64encode(data).decode())
    return None


def _attach(name: str, path: Path) -> Attachment:
    try:
        with path.open("rb") as file:
            data = file.read(IMAGE_LIMIT + 1)
    except OSError as error:
        raise AgentError(f"Cannot attach {name}: {reason(error)}.") from None
    image = as_image(data)
    if len(data) > (limit := IMAGE_LIMIT if image else TEXT_LIMIT):
        raise AgentError(f"Cannot attach {name}: it is over {byte_size(limit)}. Shrink it, or name it without the @.")
    if image:
        return Attachment(name, image=image)
    if b"\0" in data:
        raise AgentError(f"Cannot attach {name}: it is neither UTF-8 text nor an image. Name it without the @.")
    return Attachment(name, data.decode("utf-8-sig", "replace"))
