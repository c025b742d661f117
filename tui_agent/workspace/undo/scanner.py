"""Takes scans, and keeps the content of each file that is new in them. Every call here blocks."""

import contextlib
import hashlib
import marshal
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.workspace.files.listing import CACHES, SKIPPED
from tui_agent.workspace.git import Repository, names_in
from tui_agent.workspace.undo.scan import Entries, Listing, Scan, Stamp
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import UNKEPT, Version

LARGEST_FILE = 10_000_000
MOST_FILES = 200_000
MOST_BYTES = 1_000_000_000  # Of new content in one scan. The largest files go without a copy.
IGNORED_FILES, IGNORED_BYTES = 2000, 50_000_000  # How much is covered of each folder that git ignores.
TICK = 20_000_000  # Nanoseconds. Two writes within this may leave a file with the same times.
MODE, INODE, SIZE, MODIFIED_AT, CHANGED_AT = 0, 1, 2, 3, 6  # Places in a stamp.
Roots = dict[str, bool]  # Each with whether it is covered whole, or only as far as an ignored folder is.


class TooLarge(AgentError):
    pass


@dataclass
class Allowance:
    """What is left for one ignored folder and those inside it."""

    files: int = IGNORED_FILES
    size: int = IGNORED_BYTES


class Scanner:
    def __init__(self, project: Path, store: Store, private: list[Path]) -> None:
        self._project, self._store = project, store
        self._private = {
            str(folder.relative_to(project) if folder.is_relative_to(project) else folder) for folder in private
        }
        self._is_ignored: dict[str, bool] = {}
        self._tracked: tuple[int, set[str]] = (0, set())
        self.is_abandoned = False  # Set from another thread, to cut short a scan that nobody will need.
        self.walk_seconds = 0.0

    def scan(self, roots: Roots, earlier: Scan, is_same_turn: bool) -> Scan:
        """Within a turn a folder stays listed or unlisted, even if it moves, so that the scans can be compared."""
        started, scan, changed = time.monotonic(), Scan({}, {}), {}
        for folder, stamps in self._walk(roots, earlier if is_same_turn else Scan({}, {}), scan.unlisted):
            digest = hashlib.blake2b(marshal.dumps(stamps, 2), digest_size=16).digest()
            known = earlier.listings.get(folder)
            if known and known.digest == digest:
                scan.listings[folder] = known
            else:
                changed[folder] = Listing(digest, marshal.dumps(_with_known_contents(stamps, known)))
        self.walk_seconds = time.monotonic() - started
        scan.listings |= self._with_new_contents(changed)
        return scan

    def version_of(self, name: str, known: Version | None = None, may_copy: bool = True) -> Version | None:
        """Of one file, as it is now."""
        try:
            status = os.lstat(self._project / name)
        except OSError:
            return None
        version = Version.of(status, UNKEPT)
        if (
            known
            and known[2:] == version[2:]
            and _has_settled(status.st_ctime_ns)
            and status.st_ctime_ns == status.st_mtime_ns
        ):
            return known._replace(mode=version.mode)
        is_copied = may_copy and _is_copied(status.st_mode, status.st_size)
        return version._replace(content=self._store.keep([self._read(name)])[0]) if is_copied else version

    def forget_ignore_rules(self) -> None:
        self._is_ignored.clear()

    def _walk(
        self, roots: Roots, earlier: Scan, unlisted: dict[str, Version]
    ) -> Iterator[tuple[str, dict[str, Stamp]]]:
        """A level at a time, so that an ignored folder's allowance goes first to what is nearest its top."""
        room = MOST_FILES
        stays_unlisted = {key for name, one in earlier.unlisted.items() for key in _marks_of(name, one)}
        for root, is_whole in roots.items():
            level: list[tuple[str, Version, Allowance | None]] = [
                (root, Version(stat.S_IFDIR, UNKEPT), None if is_whole else Allowance())
            ]
            while level and not self.is_abandoned:
                self._learn_which_are_ignored(
                    root, [name for name, _, allowance in level if not allowance and name != root]
                )
                folders, level = level, []
                for name, version, allowance in folders:
                    if name == root:
                        stamps = {} if os.path.islink(self._project / root) else self._list(name, None, room)
                    elif name in earlier.listings:
                        stamps = self._list(name, None, room)
                    elif not stays_unlisted.isdisjoint(_marks_of(name, version)):
                        stamps = None
                    else:
                        stamps, allowance = self._list_if_worthwhile(name, allowance, room)
                    if stamps is None:
                        unlisted[name] = version
                        continue
                    if (room := room - len(stamps)) < 0:
                        raise TooLarge(f"the project has over {MOST_FILES:,} files that are not ignored")
                    yield name, stamps
                    inside = (
                        (os.path.join(name, leaf), one) for leaf, one in stamps.items() if stat.S_ISDIR(one[MODE])
                    )
                    level += [(path, Version(one[MODE], UNKEPT, *one[1:6]), allowance) for path, one in inside]

    def _list_if_worthwhile(
        self, name: str, allowance: Allowance | None, room: int
    ) -> tuple[dict[str, Stamp] | None, Allowance | None]:
        leaf = os.path.basename(name)
        if leaf in SKIPPED:
            allowance = Allowance(files=-1)
        elif self._is_ignored.get(name):
            allowance = Allowance()
        stamps = self._list(name, allowance, room)
        if stamps is None and allowance and leaf != ".git" and name in self._folders_with_tracked_files():
            stamps = self._list(name, None, room)
        return stamps, allowance

    def _list(self, folder: str, allowance: Allowance | None, room: int) -> dict[str, Stamp] | None:
        """None if it cannot be read, or is more than the allowance."""
        if allowance and allowance.files < 0:
            return None
        stamps = {}
        try:
            with os.scandir(os.path.join(self._project, folder)) as entries:
                for entry in islice(entries, (allowance.files if allowance else room) + 1):
                    with contextlib.suppress(FileNotFoundError):
                        s = entry.stat(follow_symlinks=False)
                        stamps[entry.name] = (
                            s.st_mode,
                            s.st_ino,
                            s.st_size,
                            s.st_mtime_ns,
                            s.st_uid,
                            s.st_gid,
                            s.st_ctime_ns,
                        )
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError:
            return None
        if allowance:
            size = sum(one[SIZE] for one in stamps.values() if _is_copied(one[MODE], one[SIZE]))
            if len(stamps) > allowance.files or size > allowance.size:
                return None
            allowance.files, allowance.size = allowance.files - len(stamps), allowance.size - size
        own = (os.path.basename(name) for name in self._private if os.path.dirname(name) == folder)
        for leaf in (*CACHES, *own):
            stamps.pop(leaf, None)
        return stamps

    def _learn_which_are_ignored(self, root: str, names: list[str]) -> None:
        if new := {os.path.relpath(name, root or "."): name for name in names if name not in self._is_ignored}:
            ignored = self._store.ignored(self._project / root, list(new))
            self._is_ignored |= {name: relative in ignored for relative, name in new.items()}

    def _folders_with_tracked_files(self) -> set[str]:
        """What git was made to take, as with `git add -f`, is no rebuildable bulk."""
        with contextlib.suppress(OSError):
            repository = Repository.around(self._project)
            if repository and (changed_at := os.stat(repository.own / "index").st_mtime_ns) != self._tracked[0]:
                skipped = (f"--exclude={name}" for name in SKIPPED)
                names = repository.ask("ls-files", "-zci", "--exclude-standard", *skipped, inside=self._project)
                folders = {Path(name).parent for name in names_in(names)}
                self._tracked = changed_at, {str(above) for folder in folders for above in (folder, *folder.parents)}
        return self._tracked[1]

    def _with_new_contents(self, listings: dict[str, Listing]) -> dict[str, Listing]:
        def new_files(folder: str, entries: Entries) -> list[tuple[str, int]]:
            new = ((leaf, stamp) for leaf, (stamp, content) in entries.items() if not content)
            return [(os.path.join(folder, leaf), one[SIZE]) for leaf, one in new if _is_copied(one[MODE], one[SIZE])]

        largest = _largest_that_fits(
            sorted(size for name, one in listings.items() for _, size in new_files(name, one.entries))
        )
        wanted = (file for name, one in listings.items() for file in new_files(name, one.entries))
        read_from = time.time_ns()
        ids = iter(self._store.keep(self._read(name) if size <= largest else None for name, size in wanted))
        complete = {}
        for folder, listing in listings.items():
            entries, digest = listing.entries, listing.digest
            for name, _ in new_files(folder, entries):
                stamp = entries[leaf := os.path.basename(name)][0]
                if not _has_settled(stamp[CHANGED_AT], read_from):  # It is read again next time.
                    stamp, digest = (*stamp[:6], 0), b""
                entries[leaf] = stamp, next(ids)
            complete[folder] = Listing(digest, marshal.dumps(entries))
        return complete

    def _read(self, name: str) -> bytes | None:
        if self.is_abandoned:
            raise AgentError("the session was closed")
        path = os.path.join(self._project, name)
        try:
            if os.path.islink(path):
                return os.readlink(os.fsencode(path))
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
                return file.readall() if os.fstat(file.fileno()).st_size <= LARGEST_FILE else None
        except OSError:
            return None


def _with_known_contents(stamps: dict[str, Stamp], known: Listing | None) -> Entries:
    entries = known.entries if known else {}
    return {leaf: entries[leaf] if entries.get(leaf, ((),))[0] == one else (one, "") for leaf, one in stamps.items()}


def _is_copied(mode: int, size: int) -> bool:
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and size <= LARGEST_FILE)


def _has_settled(changed_at: int, now: int = 0) -> bool:
    return (now or time.time_ns()) - changed_at > (TICK if changed_at % 1_000_000_000 else 100 * TICK)


def _largest_that_fits(rising_sizes: list[int]) -> int:
    room = MOST_BYTES
    return next((size - 1 for size in rising_sizes if (room := room - size) < 0), LARGEST_FILE)


def _marks_of(name: str, folder: Version) -> tuple[tuple[object, object], ...]:
    """A folder is known by any two of its inode, time and name: a move may change one, and inodes are used again."""
    leaf = os.path.basename(name)
    return (folder.inode, folder.modified_at), (leaf, folder.inode), (folder.modified_at, leaf)
