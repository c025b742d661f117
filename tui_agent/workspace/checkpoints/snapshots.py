"""Snapshots of the project's files, in a git repository of our own. Every call here blocks.

A store has no refs and is never pruned: it only gains objects, and is deleted whole when it is old. Each instance
has its own index. So two instances cannot harm each other, and there is nothing to lock.
"""

import contextlib
import json
import os
import shutil
import stat
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.messages import Change
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import byte_size, one_line
from tui_agent.workspace.files.disk import fingerprint
from tui_agent.workspace.files.listing import files_known_to_git

LARGEST_FILE = 10_000_000
MOST_FILES, MOST_BYTES = 200_000, 1_000_000_000  # Of new content in one snapshot.
STORE_CAP, TOTAL_CAP = 2_000_000_000, 6_000_000_000
FILES_A_PACK = 8000  # The time that git takes to write a pack grows with the square of this.
DAY = 86_400
KEPT_DAYS = 14
ALWAYS_IGNORED = "node_modules/\n.venv/\n__pycache__/\n.*_cache/\n"
EXACT_BYTES = "* -text -eol -filter -ident -working-tree-encoding\n"  # Beats the project's .gitattributes.


class TooLarge(AgentError):
    pass


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: tuple[str, ...]  # Ignored or too large. A folder ends with a slash.
    empty_folders: tuple[str, ...]
    modes: dict[str, str]  # Those that git cannot hold, such as 100600.

    def leaves_out(self, path: str) -> bool:
        return path in self.left_out or path.startswith(tuple(name for name in self.left_out if name.endswith("/")))


def stores_root() -> Path:
    return FOLDERS.user_state_path / "snapshots"


class Store:
    def __init__(self, project: Path, name: str | None = None) -> None:
        """Without a name, this week's store for the project, made if need be."""
        self.project = project
        self.name = name or _current_name(project)
        self._folder = stores_root() / self.name
        self._index = self._folder / f"index-{os.urandom(4).hex()}"
        self._git_process: subprocess.Popen[bytes] | None = None
        self._is_abandoned = False
        self._modes: dict[str, str] = {}
        if not name:
            self._create()
        elif not self._folder.is_dir():
            raise AgentError(f"That turn's snapshots are gone: they are kept for {KEPT_DAYS} days.")

    def take(self) -> Snapshot:
        if not self._index.exists():
            with contextlib.suppress(FileNotFoundError, ValueError):
                self._modes = json.loads((self._folder / "modes.json").read_text())
                shutil.copy2(self._folder / "index", self._index)
        try:
            self._add_changes()
        except TooLarge:
            raise
        except AgentError:  # A file may have vanished while git read it.
            self._add_changes()
        outside = self._list("--others", "--directory")
        empty = tuple(name for name in outside if _holds_no_file(self.project / name))
        left_out = tuple(name for name in outside if name not in empty)
        return Snapshot(self._git("write-tree").decode().strip(), left_out, empty, dict(self._modes))

    def version_in(self, snapshot: Snapshot, path: str) -> str:
        listed = self._git("--literal-pathspecs", "ls-tree", snapshot.tree, "--", path).decode(errors="replace").split()
        return f"{snapshot.modes.get(path, listed[0])} {listed[2]}" if listed[1:2] == ["blob"] else ""

    def keep(self, path: str) -> str:
        """Stores one file whether or not it is ignored. Empty if it is not there."""
        if not (file := self.project / path).is_file():
            return ""
        return f"{file.stat().st_mode:o} {self._git('hash-object', '-w', '--no-filters', '--', path).decode().strip()}"

    def changes(self, before: Snapshot, after: Snapshot) -> dict[str, Change]:
        fields = os.fsdecode(self._git("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree)).split("\0")
        found = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, status = facts[1:].split()
            old_mode, new_mode = before.modes.get(path, old_mode), after.modes.get(path, new_mode)
            found[path] = Change(
                "" if status == "A" else f"{old_mode} {old}", "" if status == "D" else f"{new_mode} {new}"
            )
        return found

    def contents(self, versions: list[str]) -> dict[str, bytes]:
        wanted = [version for version in dict.fromkeys(versions) if version]
        data = self._git("cat-file", "--batch", input="".join(f"{version.split()[1]}\n" for version in wanted).encode())
        found, at = {}, 0
        for version in wanted:
            start = data.index(b"\n", at) + 1
            if not (size := data[at:start].split()[-1]).isdigit():
                raise AgentError("That turn's snapshots are damaged, so its files cannot be restored.")
            found[version], at = data[start : start + int(size)], start + int(size) + 1
        return found

    def abandon(self) -> None:
        """Cuts short, from another thread, a snapshot that nobody will need."""
        self._is_abandoned = True
        if self._git_process:
            self._git_process.terminate()

    def close(self) -> None:
        """Leaves the index for the next instance, which then has only the changes to read."""
        with contextlib.suppress(OSError):
            self._index.replace(self._folder / "index")
            self._index.write_text(json.dumps(self._modes))
            self._index.replace(self._folder / "modes.json")

    def _create(self) -> None:
        for folder in ("objects", "refs", "info"):
            (self._folder / folder).mkdir(parents=True, exist_ok=True)
        files = {"HEAD": "ref: refs/heads/main\n", "info/exclude": ALWAYS_IGNORED, "info/attributes": EXACT_BYTES}
        for name, text in files.items():
            if not (self._folder / name).exists():
                self._index.write_text(text)
                self._index.replace(self._folder / name)
        os.utime(self._folder)

    def _changed_paths(self, inside: str = "") -> list[str]:
        """git lists a nested repository as one folder, so its files are listed by starting again from there."""
        options = ("--others", "--exclude-standard", *(() if inside else ("--modified",)))
        paths = [inside + path for path in self._list(*options, inside=inside)]
        return [found for path in paths for found in (self._changed_paths(path) if path.endswith("/") else [path])]

    def _tracked_yet_ignored(self) -> list[str]:
        """Those that the project's own repository was made to take, as with `git add -f`."""
        return files_known_to_git(self.project, "--cached", "--ignored", f"--exclude-from={self._folder}/info/exclude")

    def _add_changes(self) -> None:
        paths = [*self._changed_paths(), *self._tracked_yet_ignored()]
        if len(paths) > MOST_FILES:
            raise TooLarge(f"the project has over {MOST_FILES:,} files that are not ignored")
        folders = {os.path.dirname(path) for path in paths}
        real = {name for name in folders if Path(os.path.realpath(self.project / name)) == self.project / name}
        reachable = (path for path in paths if os.path.dirname(path) in real)  # git refuses to go through a link.
        stored = {path: status for path in reachable if (status := _if_storable(f"{self.project}/{path}"))}
        if sum(status.st_size for status in stored.values()) > MOST_BYTES:
            raise TooLarge(f"the project has over {byte_size(MOST_BYTES)} of files that are not ignored")
        for path, status in stored.items():
            self._modes.pop(path, None)
            if stat.S_ISREG(status.st_mode) and stat.S_IMODE(status.st_mode) not in (0o644, 0o755):
                self._modes[path] = f"{status.st_mode:o}"
        self._update(["--force-remove"], [path for path in paths if path not in stored])
        self._update(["--add", "--remove", "--replace"], list(stored))

    def _update(self, options: list[str], paths: list[str]) -> None:
        one_pack = ("-c", "core.bigFileThreshold=1") if len(paths) > 100 else ()  # Far quicker than a file each.
        for at in range(0, len(paths), FILES_A_PACK):
            names = b"".join(os.fsencode(path) + b"\0" for path in paths[at : at + FILES_A_PACK])
            self._git(*one_pack, "-c", "core.compression=1", "update-index", *options, "-z", "--stdin", input=names)

    def _list(self, *options: str, inside: str = "") -> list[str]:
        return os.fsdecode(self._git("ls-files", "-z", *options, inside=inside)).split("\0")[:-1]

    def _git(self, *arguments: str, input: bytes = b"", inside: str = "") -> bytes:
        environment = {name: os.environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in os.environ} | {
            "GIT_DIR": str(self._folder),
            "GIT_WORK_TREE": str(self.project / inside),
            "GIT_INDEX_FILE": str(self._folder / "empty" if inside else self._index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "MALLOC_TOP_PAD_": "4000000",  # Or glibc returns zlib's buffers to the kernel after each file.
        }
        try:
            self._git_process = git = subprocess.Popen(
                ["git", "-c", "core.fsync=none", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.project / inside,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise AgentError(f"git cannot be run: {reason(error)}") from None
        if self._is_abandoned:
            git.terminate()
        output, complaint = git.communicate(input)
        if git.returncode:
            raise AgentError(f"git said: {one_line(complaint.decode(errors='replace'))}")
        return output


def _if_storable(path: str) -> os.stat_result | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    is_storable = stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK))
    return status if is_storable and status.st_size <= LARGEST_FILE else None


def _holds_no_file(path: Path) -> bool:
    return path.is_dir() and not any(files for _, _, files in os.walk(path))


def _current_name(project: Path) -> str:
    """Also deletes the stores that are too old, then the oldest that take the total past its cap."""
    stores_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    sizes, total = {}, 0
    for store in sorted(stores_root().iterdir(), key=lambda store: -store.stat().st_mtime):
        with contextlib.suppress(OSError):
            sizes[store.name] = sum(file.stat().st_size for file in store.glob("objects/*/*"))
            total, age = total + sizes[store.name], time.time() - store.stat().st_mtime
            if age > KEPT_DAYS * DAY or (total > TOTAL_CAP and age > 3600):
                shutil.rmtree(store)
    week = f"{fingerprint(os.fsencode(project))}-{int(time.time()) // (7 * DAY)}"
    return next(name for n in range(len(sizes) + 1) if sizes.get(name := f"{week}-{n}", 0) < STORE_CAP)
