"""The lines of a session file. docs/sessions.md describes the format."""

import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic_core import ValidationError

from tui_agent.base.changes import Checkpoint
from tui_agent.base.data import data
from tui_agent.base.errors import UsageError
from tui_agent.base.messages import Marks, Message

if TYPE_CHECKING:
    from pydantic import TypeAdapter

VERSION = 2


@data
class Header:
    id: str  # Names the folder of its logs.
    project: str
    created: str
    parent: str | None = None  # The session that it is a fork of.
    on: str | None = None  # The command that leads to the project's machine. `project` then starts with it.
    version: int = VERSION
    type: Literal["session"] = "session"


@data
class Instructions:
    """The system prompt from here on. It is stored so that a resumed session sends the same prefix."""

    text: str
    project: str
    type: Literal["instructions"] = "instructions"


@data
class Setup:
    """The model and the mode from here on. It holds no key, and none of a URL's secrets."""

    mode: str
    is_one_shot: bool
    choice: dict[str, str | int]  # Settings, by their names in config.toml.
    type: Literal["setup"] = "setup"


@data
class Title:
    text: str
    type: Literal["title"] = "title"


@data
class Rewind:
    """Takes back everything from message number `keep` on."""

    keep: int
    can_redo: bool = True
    keeps_files: bool = False  # Their checkpoints stay.
    type: Literal["rewind"] = "rewind"


@data
class Redo:
    type: Literal["redo"] = "redo"


Entry = Message | Marks | Checkpoint  # What a rewind takes back.
Record = Entry | Instructions | Setup | Title | Rewind | Redo


def parse_header(line: bytes, path: Path) -> Header:
    try:
        fields = json.loads(line)
        if fields["version"] > VERSION:
            raise UsageError(
                f"{path} has format version {fields['version']}, and this release reads {VERSION}. Upgrade tui-agent."
            )
        if (header := Header(**fields)).id.isalnum() and isinstance(header.on or header.project, str):
            return header
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise UsageError(f"{path} is not a tui-agent session. Choose another name.")


def parse_record(line: bytes, number: int, path: Path) -> Record:
    try:
        return _reader().validate_json(line)
    except ValidationError:
        raise UsageError(f"Line {number} of {path} is damaged. Repair or delete that line.") from None


@cache
def _reader() -> "TypeAdapter[Record]":
    from pydantic import Field, TypeAdapter

    return TypeAdapter(Annotated[Record, Field(discriminator="type")])
