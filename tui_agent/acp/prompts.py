"""Makes a message of the blocks that an editor sends."""

import binascii
import os
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from tui_agent.acp.rpc import RpcError, field
from tui_agent.base.messages import Attachment, Image
from tui_agent.base.text import byte_size, one_line, well_formed

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
IMAGE_LIMIT = 3_900_000  # As for one that is named with @.


class Prompt(NamedTuple):
    text: str
    attached: tuple[Attachment, ...]


def prompt_of(blocks: list[object], folder: str) -> Prompt:
    """A link to a file becomes an `@` mention. What the editor embeds is never searched for one."""
    pieces: list[str] = []
    attached: list[Attachment] = []
    words: set[str] = set()
    for number, block in enumerate(blocks, 1):
        match field(block, "type", str):
            case "text":
                piece = field(block, "text", str)
                words.update(piece.split())
            case "resource_link":
                piece = _mention(field(block, "uri", str), folder)
            case "resource":
                attached.append(_embedded(field(block, "resource", dict), folder))
                piece = "" if f"@{attached[-1].path}" in words else attached[-1].path
            case "image":
                attached.append(Attachment(f"image {number}", image=_image(block, "data")))
                piece = ""
            case other:
                raise RpcError(f"A prompt can hold text, images and files, but not {one_line(other, 40)}.")
        if piece:
            pieces += [" ", piece] if pieces and not (pieces[-1][-1].isspace() or piece[0].isspace()) else [piece]
    text = "".join(pieces)
    if not text.strip() and not attached:
        raise RpcError("The prompt is empty.")
    return Prompt(text if text.strip() else ", ".join(one.path for one in attached), tuple(attached))


def _mention(uri: str, folder: str) -> str:
    path, lines = _located(uri, folder)
    can_be_attached = uri.startswith("file:") and os.path.isfile(os.path.join(folder, path))
    if not can_be_attached or '"' in path or "\n" in path:
        return path + lines
    return (f'@"{path}"' if path.split() != [path] else f"@{path}") + (lines and f" {lines}")


def _embedded(resource: object, folder: str) -> Attachment:
    name = well_formed("".join(_located(field(resource, "uri", str), folder)))
    if field(resource, "blob", str, ""):
        return Attachment(name, image=_image(resource, "blob"))
    return Attachment(name, well_formed(field(resource, "text", str, "")))


def _located(uri: str, folder: str) -> tuple[str, str]:
    """A file's path, from the project down if it is there, and the part such as #L4:9 that names its lines."""
    if not uri.startswith("file:///"):
        return uri, ""
    address, mark, lines = uri.removeprefix("file://").partition("#")
    path = PurePath(unquote(address.partition("?")[0]))
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path), mark + lines


def _image(block: object, name: str) -> Image:
    media_type, data = field(block, "mimeType", str, "that"), field(block, name, str)
    if media_type not in IMAGE_TYPES:
        raise RpcError(f"Cannot attach {one_line(media_type, 40)}. Attach text, or a PNG, JPEG, GIF or WebP image.")
    if len(data) * 3 // 4 > IMAGE_LIMIT:
        raise RpcError(f"Cannot attach an image over {byte_size(IMAGE_LIMIT)}. Shrink it.")
    try:
        binascii.a2b_base64(data, strict_mode=True)
    except ValueError:
        raise RpcError(f"An image's {name} must be base64.") from None
    return Image(media_type, data)
