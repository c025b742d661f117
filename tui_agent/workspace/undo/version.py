"""A file, link or folder as it was at one moment."""

import os
import stat
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

# In place of an object id: a folder whose entries have versions too, and whatever has no copy.
LISTED, UNKEPT = "-", "?"


class Version(NamedTuple):
    mode: int
    content: str  # Its object id in the store.
    inode: int = 0  # This and the rest are zero in format version 1.
    size: int = 0
    modified_at: int = 0
    user: int = 0
    group: int = 0

    @staticmethod
    def of(status: os.stat_result, content: str) -> "Version":
        return Version(
            status.st_mode, content, status.st_ino, status.st_size, status.st_mtime_ns, status.st_uid, status.st_gid
        )

    @staticmethod
    def parse(text: str) -> "Version | None":
        if not text:
            return None
        mode, content, *numbers = text.split()
        return Version(int(mode, 8), content, *map(int, numbers))

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_kept(self) -> bool:
        return self.content != UNKEPT

    def has_content_of(self, other: "Version") -> bool:
        if stat.S_IFMT(self.mode) != stat.S_IFMT(other.mode):
            return False
        if self.is_kept and other.is_kept:
            return self.content == other.content
        if self.is_folder:
            return self.inode == other.inode or self.modified_at == other.modified_at
        return (self.size, self.modified_at) == (other.size, other.modified_at)


def as_text(version: Version | None) -> str:
    return f"{version.mode:o} {' '.join(map(str, version[1:]))}" if version else ""


def is_same(one: Version | None, other: Version | None) -> bool:
    if not one or not other:
        return one is other
    return one.has_content_of(other) and (one.mode == other.mode or one.is_link)


def encoded(name: str) -> str:
    """A file's name may be any bytes, and JSON holds only text."""
    return quote(os.fsencode(name))


def decoded(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name))
