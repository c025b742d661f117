"""Finds what a sandbox must guard inside the folders that it opens: secret files, and repositories. It blocks."""

import contextlib
import json
import os
import re
import threading
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tui_agent.base.files import open_private
from tui_agent.base.pacing import Ration
from tui_agent.workspace.files.disk import fingerprint, read_small, real
from tui_agent.workspace.files.listing import SKIPPED
from tui_agent.workspace.policy import Policy, Zones, permission_in
from tui_agent.workspace.secrets import SECRET_FILE

SETTLED = 2_000_000_000  # Nanoseconds. Some disks cannot tell apart two changes to a folder within this.
DEAREST_WALK = 0.04  # Seconds. Even in a huge project, a new secret is noticed within 25 times this.
NAMES_MORE = re.compile(r'(?im)^\s*(path|hookspath)\s*=\s*"?([^"\n]+)')


class Listing(NamedTuple):
    changed_at: int
    folders: list[str]
    suspects: list[str]


class Find(NamedTuple):
    inode: int
    first_path: str


class Guarded:
    def __init__(self, policy: Policy, state_folder: Path) -> None:
        """What has been found is kept there between sessions."""
        memory = state_folder / "guarded" / f"{fingerprint(os.fsencode(policy.project))}.json"
        self._policy, self._memory = policy, memory
        self._listings: dict[str, Listing] = {}
        self._ration = Ration()
        self._known: dict[str, Find] = {}
        self._one_at_a_time = threading.Lock()
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            self._known = {path: Find(*one) for path, one in json.loads(read_small(real(memory)))["finds"].items()}

    def within(self, zones: Zones, roots: list[Path], afresh: bool) -> Zones:
        """The zones, with what is guarded under these roots added."""
        with self._one_at_a_time:
            if afresh or not self._ration.wait:
                started = time.monotonic()
                self._look(roots)
                self._ration.spend(min(time.monotonic() - started, DEAREST_WALK))
        found = {Path(named): real(Path(named)) for named in self._known}
        repositories = [path for named, path in found.items() if named.name.casefold() == ".git"]
        found |= {folder / "config": folder / "config" for folder in repositories}
        zones = zones | {path: "hidden" for named, path in found.items() if self._is_hidden(path, named)}
        guarded = (path for folder in repositories for path in (folder, *_run_by_git(folder)))
        return zones | {folder: "read" for folder in guarded if permission_in(zones, folder) == "write"}

    def _is_hidden(self, path: Path, named: Path) -> bool:
        is_closed = os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK)
        return is_closed or self._policy.is_secret(path, named)

    def _look(self, roots: list[Path]) -> None:
        """A folder can be renamed with what is guarded inside, even to where no walk goes or no pattern matches."""
        places = _inodes(chain(self._known, *(self._walk(str(root)) for root in roots)))
        first_paths = {(os.path.basename(path), one.inode): one.first_path for path, one in self._known.items()}
        if missing := first_paths.keys() - {(os.path.basename(path), inode) for path, inode in places.items()}:
            places |= dict(_search(roots, missing))
        known = {
            path: Find(inode, first_paths.get((os.path.basename(path), inode), path)) for path, inode in places.items()
        }
        self._policy.first_paths = {path: one.first_path for path, one in known.items()}
        if known != self._known:
            self._known = known
            with (
                contextlib.suppress(OSError),
                os.fdopen(open_private(self._memory, os.O_WRONLY | os.O_TRUNC), "w") as file,
            ):
                json.dump({"version": 1, "finds": known}, file)

    def _walk(self, root: str) -> Iterator[str]:
        unvisited = [root]
        while unvisited:
            folder = unvisited.pop()
            try:
                listing = self._listing_of(folder)
            except PermissionError:  # A command could open it up later, and nobody knows what is inside.
                yield folder
            except OSError:
                continue
            else:
                unvisited += listing.folders
                yield from listing.suspects

    def _listing_of(self, folder: str) -> Listing:
        changed_at = os.lstat(f"{folder}/.").st_ctime_ns
        if (known := self._listings.get(folder)) and known.changed_at == changed_at:
            return known
        listing, policy = Listing(changed_at if time.time_ns() - changed_at > SETTLED else 0, [], []), self._policy
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name.casefold() == ".git" or (policy.hides_more and policy.is_hidden_by_setting(entry.path)):
                    listing.suspects.append(entry.path)
                elif is_folder and entry.name not in SKIPPED and entry.path not in ("/proc", "/sys", "/dev"):
                    listing.folders.append(entry.path)
                elif not is_folder and SECRET_FILE.fullmatch(entry.name):
                    listing.suspects.append(entry.path)
        self._listings[folder] = listing
        return listing


def _run_by_git(repository: Path) -> Iterator[Path]:
    """The hooks and the further settings that it keeps among the project's files."""
    for key, name in NAMES_MORE.findall(os.fsdecode(read_small(repository / "config").replace(b"\0", b""))):
        path = real((repository if key.lower() == "path" else repository.parent) / name.strip())
        yield from [path] * (os.path.exists(path) and not repository.is_relative_to(path))


def _inodes(paths: Iterator[str]) -> dict[str, int]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            found[path] = os.lstat(path).st_ino
    return found


def _search(roots: list[Path], missing: set[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    names = {name for name, _ in missing}
    for folder, folders, files in (step for root in roots for step in os.walk(root)):
        candidates = _inodes(f"{folder}/{name}" for name in names.intersection((*folders, *files)))
        yield from ((path, inode) for path, inode in candidates.items() if (os.path.basename(path), inode) in missing)
