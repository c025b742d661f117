"""A timeline that is appended to a file as it happens, and held by one process."""

import fcntl
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from pydantic_core import to_json

from tui_agent.base.changes import Checkpoint
from tui_agent.base.errors import AgentError, UsageError, reason
from tui_agent.base.files import WHERE_TO_WRITE, open_private, write_all
from tui_agent.sessions.records import VERSION, Header, Record, parse_header, parse_record
from tui_agent.sessions.timeline import Timeline


class Session(Timeline):
    """Its file appears with the first record."""

    def __init__(self, folder: Path, name: str | None, project: str, on: str = "") -> None:
        super().__init__()
        self.header = Header(os.urandom(4).hex(), project, time.strftime("%Y-%m-%dT%H:%M:%S%z"), on=on or None)
        self.name = name if name is not None else f"{time.strftime('%Y%m%d-%H%M%S')}-{self.header.id[:4]}"
        if not re.fullmatch(r"\w[\w .@+-]{0,99}", self.name):
            raise UsageError(f"{self.name!r} cannot name a session. Use up to 100 letters, digits, '.', '-' and '_'.")
        self.path = folder / f"{self.name}.jsonl"
        self._file: int | None = None
        self._size = 0
        self._is_torn = False
        try:
            self._load()
        except OSError as error:
            self.close()
            raise UsageError(f"Cannot open {self.path}: {reason(error)}.") from None
        except AgentError:
            self.close()
            raise

    def append(self, *records: Record) -> None:
        lines = (*([] if self._size else [self.header]), *records)
        data = b"".join(to_json(line) + b"\n" for line in lines)
        try:
            file = self._lock(os.O_EXCL) if self._file is None else self._file
            if self._is_torn:  # By a crash or a full disk.
                os.ftruncate(file, self._size)
            if self.header.version < VERSION:
                self._raise_version()
            self._is_torn = True
            write_all(file, data)
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.exists():
                raise AgentError(f"Something else has just made {self.path}. Use another name.") from None
            raise AgentError(f"Cannot save the session to {self.path}: {reason(error)}. {WHERE_TO_WRITE}") from None
        self._size, self._is_torn = self._size + len(data), False
        for record in records:
            super().append(record)

    @property
    def is_open(self) -> bool:
        """Not until it has a file, or once it is closed."""
        return self._file is not None

    def copy_start(self, keep: int, fork: "Session") -> None:
        """Gives a new session the first messages of this one. The two share their logs."""
        fork.header = replace(fork.header, id=self.header.id, parent=self.name)
        start = self.entries[: len(self.entries) - len(self.entries_from(keep))]
        fork.append(*filter(None, [self.instructions]), *start)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _lock(self, flags: int = 0) -> int:
        file = open_private(self.path, os.O_RDWR | os.O_APPEND | flags)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            raise UsageError(f"Session {self.name} is open in another tui-agent. Quit that one first.") from None
        self._file = file
        return file

    def _raise_version(self) -> None:
        """Every line of an older version is still valid, so only the first changes, by one digit."""
        with self.path.open("r+b") as file:
            if digit := re.search(rb'"version": *(?=\d\b)', file.readline()):
                file.seek(digit.end())
                file.write(b"%d" % VERSION)
        self.header = replace(self.header, version=VERSION)

    def _migrated(self, record: Record) -> Record:
        """A checkpoint of version 1 does not say where its turn ran. The instructions before it do."""
        if isinstance(record, Checkpoint) and not record.folder:
            return replace(record, folder=quote((self.instructions or self.header).project))
        return record

    def _load(self) -> None:
        if not self.path.exists():
            if (plain := self.path.with_suffix(".json")).exists():
                from tui_agent.sessions.importing import read_chat_messages

                self.append(*read_chat_messages(plain, self.header.project))
            return
        self._lock()
        with self.path.open("rb", buffering=1 << 22) as file:  # Many small reads would starve other threads.
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") and (self._size or line.startswith(b'{"id":"')):
                    self._is_torn = True
                    break
                if not self._size:
                    self.header = parse_header(line, self.path)
                elif line.strip():
                    super().append(self._migrated(parse_record(line, number, self.path)))
                self._size += len(line)
