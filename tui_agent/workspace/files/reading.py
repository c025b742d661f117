"""A file as the model is given it: a page of text, or an image. Every call here blocks."""

import base64
import os
import re
from pathlib import Path
from typing import BinaryIO

from tui_agent.base.errors import reason
from tui_agent.base.messages import Attachment, Image, Result
from tui_agent.base.project import FileError, Reading
from tui_agent.base.text import byte_size, count
from tui_agent.base.tokens import within_tokens
from tui_agent.workspace.files.disk import fingerprint, open_regular
from tui_agent.workspace.files.spelling import as_shown, decode

EDIT_LIMIT = 10_000_000  # A larger file can be read, but not changed by a tool.
ATTACHMENT_LIMIT = 2_000_000
IMAGE_LIMIT = 50_000_000  # The agent scales down what is too large to send.
NOT_TEXT = "it is neither UTF-8 text nor an image"
IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def read_page(path: Path, reading: Reading) -> Result:
    name, first = reading.name, max(1, reading.first_line)
    with open_regular(path) as file:
        start = file.read(EDIT_LIMIT + 1)
        seen = {str(path): fingerprint(start)} if len(start) <= EDIT_LIMIT and str(path).isprintable() else None
        if as_image(start[:16]):
            if len(start := start + file.read(IMAGE_LIMIT + 1 - len(start))) > IMAGE_LIMIT:
                raise FileError(f"{name} is an image over {byte_size(IMAGE_LIMIT)}. Make a smaller copy.")
            return Result(f"The image {name}", image=as_image(start))
        if b"\0" in start[:8192]:
            raise FileError(f"{name} is binary, or UTF-16. Look at it with a command, such as file or iconv.")
        if (skipped := _skip_lines(file, first - 1)) < first - 1 or not (data := file.read(reading.token_limit * 8)):
            return Result("" if reading.is_for_script else f"[The file has {count(skipped, 'line')}.]", seen=seen)
        has_more = bool(file.read(1))

    whole = as_shown(decode(data))
    if reading.is_for_script:
        text = _whole_lines(whole, len(whole), reading.most_lines)
        if has_more and text == whole:
            raise FileError(f"{name} is over {byte_size(len(data))}. Read it in parts, with offset and limit.")
        return Result(text, seen=seen)
    text = within_tokens(lambda size: _whole_lines(whole, size, reading.most_lines), reading.token_limit)
    last, length = first + text.count("\n", 0, -1), start.count(10, 0, -1) + 1 if len(start) <= EDIT_LIMIT else None
    if has_more or len(text) < len(whole):
        total = f" of {length}" if length else ""
        cut = "" if text.endswith("\n") else f"\n[Line {last} is cut short: see the rest with a command.]\n"
        go_on = "" if last - first + 1 == reading.most_lines and not cut else f" Go on with offset={last + 1}."
        text += f"{cut}[Lines {first}-{last}{total}.{go_on}]"
    return Result(text or "[The file is empty.]", seen=seen, lines=(first, last, length))


def examine(path: Path) -> tuple[int, bool, str]:
    """Its size, whether it is an image, and why it cannot be attached if it cannot."""
    try:
        with open_regular(path) as file:
            start, size = file.read(8192), file.seek(0, os.SEEK_END)
    except OSError as error:
        return 0, False, reason(error)
    is_image = bool(as_image(start[:16]))
    if size > (limit := IMAGE_LIMIT if is_image else ATTACHMENT_LIMIT):
        return size, is_image, f"it is over {byte_size(limit)}"
    return size, is_image, NOT_TEXT if b"\0" in start and not is_image else ""


def read_attachment(path: Path, name: str) -> Attachment:
    _, is_image, objection = examine(path)
    try:
        with open_regular(path) as file:
            data = b"" if objection else file.read(IMAGE_LIMIT if is_image else ATTACHMENT_LIMIT)
    except OSError as error:
        objection = reason(error)
    if objection or (b"\0" in data and not is_image):
        raise FileError(f"Cannot attach {name}: {objection or NOT_TEXT}. Name it without the @.")
    return Attachment(name, image=as_image(data)) if is_image else Attachment(name, data.decode("utf-8-sig", "replace"))


def as_image(data: bytes) -> Image | None:
    for media_type, signature in IMAGE_SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return Image(media_type, base64.b64encode(data).decode())
    return None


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
