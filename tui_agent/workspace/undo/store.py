"""The contents of files, as objects in a git repository of our own. Every call here blocks.

A store has no refs and is never pruned: it only gains objects, and is deleted whole when it is old. So two instances
cannot harm each other, and there is nothing to lock.
"""

import contextlib
import itertools
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.workspace.files.disk import fingerprint
from tui_agent.workspace.git import finish_git, names_in, object_id, start_git
from tui_agent.workspace.undo.version import UNKEPT

STORE_CAP, TOTAL_CAP = 2_000_000_000, 6_000_000_000
HOUR, DAY = 3600, 86_400
KEPT_DAYS = 14
QUICKLY = ("-c", "core.fsync=none", "-c", "core.compression=1")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def for_project(root: Path, project: Path) -> "Store":
        """This week's, made if need be."""
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        _prune(root)
        week = f"{fingerprint(os.fsencode(project))}-{int(time.time()) // (7 * DAY)}"
        folder = next(one for n in itertools.count() if _size_of(one := root / f"{week}-{n}") < STORE_CAP)
        for name in ("objects", "refs"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        if not (folder / "HEAD").exists():
            write_whole(folder / "HEAD", b"ref: refs/heads/main\n")
        os.utime(folder)
        return Store(folder)

    def keep(self, contents: Iterable[bytes | None]) -> list[str]:
        """The object id of each. Only one is in memory at a time."""
        git, ids = None, []
        try:
            for data in contents:
                ids.append(UNKEPT if data is None else object_id(data))
                if data is not None:
                    git = git or start_git(self.folder, self.folder, *QUICKLY, "fast-import", "--quiet", "--depth=0")
                    assert git.stdin
                    git.stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))
        except BrokenPipeError:  # git says why below.
            pass
        finally:
            if git:
                finish_git(git)
        return ids

    def lacking(self, ids: Iterable[str]) -> set[str]:
        if not self.folder.is_dir():
            raise AgentError(f"That turn's snapshots are gone: they are kept for {KEPT_DAYS} days.")
        listing = finish_git(start_git(self.folder, self.folder, "cat-file", "--batch-check"), "\n".join(ids).encode())
        return {line.split()[0] for line in listing.decode().splitlines() if line.endswith("missing")}

    @contextlib.contextmanager
    def reading(self) -> Iterator[Callable[[str], bytes]]:
        """Gives a function from an object id to its content."""
        with start_git(
            self.folder,
            self.folder,
            "-c",
            "core.packedGitLimit=16m",
            "-c",
            "core.packedGitWindowSize=4m",
            "cat-file",
            "--batch",
        ) as git:

            def read(wanted: str) -> bytes:
                assert git.stdin and git.stdout
                os.write(git.stdin.fileno(), f"{wanted}\n".encode())
                if not (size := git.stdout.readline().rpartition(b" ")[2].strip()).isdigit():
                    raise AgentError("That turn's snapshots are damaged.")
                data, _newline = git.stdout.read(int(size)), git.stdout.read(1)
                return data

            yield read

    def ignored(self, folder: Path, names: list[str]) -> set[str]:
        """Those that the .gitignore files in this folder, and the user's own, leave out."""
        if not names:
            return set()
        git = start_git(self.folder, folder, "check-ignore", "--no-index", "-z", "--stdin")
        asked = b"".join(b"./%b\0" % os.fsencode(name) for name in names)  # Or a leading colon would be magic.
        return {name[2:] for name in names_in(finish_git(git, asked, successes=(0, 1, 128)))}


def write_whole(path: Path, data: bytes) -> None:
    draft = path.with_name(f"draft-{os.urandom(4).hex()}")
    draft.write_bytes(data)
    draft.replace(path)


def _size_of(store: Path) -> int:
    size = 0
    for file in store.glob("objects/*/*"):
        with contextlib.suppress(OSError):  # Another instance's git may be renaming it.
            size += file.stat().st_size
    return size


def _prune(root: Path) -> None:
    """Deletes the stores that are too old, then the oldest that take the total past its cap. Once an hour will do."""
    marker, total = root.with_suffix(".pruned"), 0
    if marker.exists() and 0 <= time.time() - marker.stat().st_mtime < HOUR:
        return
    marker.touch()
    for store in sorted(root.iterdir(), key=lambda store: -store.stat().st_mtime):
        with contextlib.suppress(OSError):
            total, age = total + _size_of(store), time.time() - store.stat().st_mtime
            if age > KEPT_DAYS * DAY or (total > TOTAL_CAP and age > HOUR):
                shutil.rmtree(store)
