"""Every file of a folder at one moment, and how two such scans differ."""

import contextlib
import marshal
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tui_agent.workspace.undo.store import write_whole
from tui_agent.workspace.undo.version import LISTED, UNKEPT, Version, is_same

Stamp = tuple[int, int, int, int, int, int, int]  # A version's numbers, and when its inode last changed.
Entries = dict[str, tuple[Stamp, str]]  # By name, each with its object id.


class Listing(NamedTuple):
    """One folder's entries. They are packed, as 100,000 files would otherwise take 50 MB."""

    digest: bytes  # Of their stamps. While it stays the same, nothing need be unpacked.
    packed: bytes

    @property
    def entries(self) -> Entries:
        return dict(marshal.loads(self.packed))


EMPTY = Listing(b"", marshal.dumps({}))


class Scan:
    """A name is relative to the project, or whole if it lies outside. A folder with no listing was not looked into."""

    def __init__(self, listings: dict[str, Listing], unlisted: dict[str, Version]) -> None:
        self.listings = listings
        self.unlisted = unlisted

    @staticmethod
    def load(path: Path) -> "Scan | None":
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            listings, unlisted = marshal.loads(path.read_bytes())
            return Scan(
                {name: Listing(*one) for name, one in listings.items()},
                {name: Version(*one) for name, one in unlisted.items()},
            )
        return None

    def save(self, path: Path) -> None:
        parts = [{name: tuple(one) for name, one in part.items()} for part in (self.listings, self.unlisted)]
        write_whole(path, marshal.dumps(parts))

    def covers(self, name: str) -> bool:
        """Whether it would have a version here if it had been there."""
        for folder in map(str, Path(name).parents):
            if (folder := "" if folder == "." else folder) in self.listings or folder in self.unlisted:
                return folder in self.listings
        return False

    def versions_in(self, folder: str) -> dict[str, Version]:
        versions = {}
        for leaf, (stamp, content) in (self.listings[folder].entries if folder in self.listings else {}).items():
            name = os.path.join(folder, leaf)
            content = LISTED if name in self.listings else content or UNKEPT
            versions[name] = Version(stamp[0], content, *stamp[1:6])
        return versions

    def differences(self, later: "Scan") -> Iterator[tuple[str, Version | None, Version | None]]:
        for folder in sorted(self.listings.keys() | later.listings.keys()):
            if self.listings.get(folder) is later.listings.get(folder):
                continue
            if all(folder in scan.listings or scan.lacks(folder) for scan in (self, later)):
                old, new = self.versions_in(folder), later.versions_in(folder)
                for name in sorted(old.keys() | new.keys()):
                    if not is_same(old.get(name), new.get(name)):
                        yield name, old.get(name), new.get(name)

    def lacks(self, folder: str) -> bool:
        """Whether it is known that there was no such folder."""
        return folder not in self.unlisted and self.covers(folder)
