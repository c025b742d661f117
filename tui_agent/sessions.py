"""The append-only record of a conversation: one JSON object a line, after a header with the format's version."""

import fcntl
import json
import os
import re
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from tui_agent.errors import AgentError, UsageError, reason
from tui_agent.messages import Message
from tui_agent.storage import open_private, write_all
from tui_agent.text import well_formed

VERSION = 1


@dataclass(frozen=True)
class Header:
    id: str
    project: str
    created: str
    version: int = VERSION
    type: Literal["session"] = "session"


@dataclass(frozen=True)
class Instructions:
    """The system prompt from here on. It is stored so that a resumed session sends the same prefix."""

    text: str
    project: str
    type: Literal["instructions"] = "instructions"


@dataclass(frozen=True)
class Rewind:
    """Takes back every message after the first `keep`."""

    keep: int
    type: Literal["rewind"] = "rewind"


Record = Message | Instructions | Rewind


class Session:
    """One session, held by one process. Its file appears with the first record."""

    def __init__(self, folder: Path, name: str | None, project: Path) -> None:
        self.header = Header(os.urandom(4).hex(), well_formed(str(project)), time.strftime("%Y-%m-%dT%H:%M:%S%z"))
        self.name = name if name is not None else f"{time.strftime('%Y%m%d-%H%M%S')}-{self.header.id[:4]}"
        if not re.fullmatch(r"\w[\w .@+-]{0,99}", self.name):
            raise UsageError(f"{self.name!r} cannot name a session. Use up to 100 letters, digits, '.', '-' and '_'.")
        self.path = folder / f"{self.name}.jsonl"
        self.messages: list[Message] = []
        self.instructions: Instructions | None = None
        self._file: int | None = None
        self._size = 0
        try:
            if self.path.exists():
                self._lock()
                self._load()
        except OSError as error:
            self.close()
            raise UsageError(f"Cannot open {self.path}: {reason(error)}.") from None
        except UsageError:
            self.close()
            raise

    def append(self, record: Record) -> None:
        line = to_json(record, exclude_none=True) + b"\n"
        if not self._size:
            line = to_json(self.header) + b"\n" + line
        try:
            file = self._lock(os.O_EXCL) if self._file is None else self._file
            os.ftruncate(file, self._size)  # Drops half a line left by a crash or a full disk.
            write_all(file, line)
        except FileExistsError:
            raise AgentError(f"Something else has just made {self.path}. Choose another session name.") from None
        except OSError as error:
            raise AgentError(
                f"Cannot save the session to {self.path}: {reason(error)}. "
                "Free some space, or set AGENT_SESSIONS_DIR to a folder that you can write to."
            ) from None
        self._size += len(line)
        self._apply(record)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _apply(self, record: Record) -> None:
        if isinstance(record, Instructions):
            self.instructions = record
        elif isinstance(record, Rewind):
            del self.messages[record.keep :]
        else:
            self.messages.append(record)

    def _lock(self, flags: int = 0) -> int:
        file = open_private(self.path, os.O_RDWR | os.O_APPEND | flags)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            raise UsageError(f"Session {self.name} is open in another tui-agent. Quit that one first.") from None
        self._file = file
        return file

    def _load(self) -> None:
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") and (self._size or line.startswith(b'{"id":"')):
                    break  # Torn by a crash.
                if not self._size:
                    self.header = _parse_header(line, self.path)
                elif line.strip():
                    self._apply(_parse_record(line, number, self.path))
                self._size += len(line)


def latest_session(folder: Path, project: Path) -> str | None:
    """The name of the session that was last used in this project."""
    for path in sorted(folder.glob("*.jsonl"), key=lambda path: path.lstat().st_mtime, reverse=True):
        try:
            with path.open("rb") as file:
                if json.loads(file.readline())["project"] == well_formed(str(project)):
                    return path.stem
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return None


def _parse_header(line: bytes, path: Path) -> Header:
    try:
        fields = json.loads(line)
        if fields["version"] > VERSION:
            raise UsageError(
                f"{path} has format version {fields['version']}, and this release reads {VERSION}. Upgrade tui-agent."
            )
        return Header(**fields)
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{path} is not a tui-agent session. Choose another name.") from None


def _parse_record(line: bytes, number: int, path: Path) -> Record:
    try:
        return _record_reader().validate_json(line)
    except ValidationError:
        raise UsageError(f"Line {number} of {path} is damaged. Repair or delete that line.") from None


@cache
def _record_reader() -> TypeAdapter[Record]:
    return TypeAdapter(Annotated[Record, Field(discriminator="type")])
