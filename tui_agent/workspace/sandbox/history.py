"""`write:.git` on Linux: a git folder in which history can be made, and nothing that git would later run. It blocks.

git needs to create files at the top of its folder, and a mount cannot allow some names and bar others. So the sandbox
gets a private folder in its place. Objects, refs and logs are the real ones, mounted into it. The loose files are
copies, and only those that are plain state are copied back.
"""

import contextlib
import os
import re
import stat
import threading
from collections.abc import Iterator
from pathlib import Path

from tui_agent.workspace.files.disk import open_regular, parent_of, replace_file
from tui_agent.workspace.git import Repository, names_in
from tui_agent.workspace.secrets import without_logins

SHARED = ("objects", "refs", "reftable", "logs", "lfs", "rr-cache")
COPIED_FOLDERS = ("info", "rebase-merge", "rebase-apply", "sequencer")
COMMON_STATE = r"packed-refs|shallow"
OWN_STATE = r"index|sharedindex\.[0-9a-f]+|([A-Z_]+_)?HEAD|MERGE_[A-Z]+|AUTO_MERGE|[A-Z]+_(EDIT)?MSG|BISECT_[A-Z_]+"
OPERATION = r"(rebase-merge|rebase-apply|sequencer)/(?!strategy)[\w.-]+"
RUNS_A_PROGRAM = re.compile(rb"^\s*(exec\b|x\s|strategy)", re.MULTILINE | re.IGNORECASE)
SOUND_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40,64})\n?")
UPSTREAM = re.compile(
    rb'^\[branch "[\w./+-]+"\]\n\tremote = ([\w.-]+)\n\tmerge = refs/heads/[\w./+-]+\n(?=\[|\Z)', re.MULTILINE
)
SUBMODULE_MODE = (0o160000).to_bytes(4, "big")
SMALL = 4096
Stamp = bytes | tuple[int, int, int] | None


class History:
    def __init__(self, repository: Repository, private: Path) -> None:
        self.repository, self._real, self._private = repository, repository.common, private
        self._levels = list(dict.fromkeys((Path(), repository.own.relative_to(self._real))))
        own = re.escape(f"{self._levels[-1]}/".removeprefix("./"))
        self._state = re.compile(rf"{COMMON_STATE}|{own}({OWN_STATE}|{OPERATION})")
        self._stamps: dict[Path, tuple[Stamp, Stamp]] = {}  # Of the real file and its copy, when they last agreed.
        self._one_at_a_time = threading.Lock()
        (private / self._levels[-1]).mkdir(parents=True)

    def mounts(self) -> list[str]:
        """For bubblewrap."""
        mounts = ["--bind", str(self._private), str(self._real)]
        for level in self._levels:
            (self._real / level / "logs").mkdir(exist_ok=True)
            for folder in sorted((self._real / level).iterdir()):
                is_ours = folder.name in COPIED_FOLDERS or folder == self.repository.own.parent
                if folder.is_dir() and not folder.is_symlink() and not is_ours:
                    mounts += ["--bind" if folder.name in SHARED else "--ro-bind", str(folder), str(folder)]
        others = (
            [one for one in self.repository.own.parent.iterdir() if one != self.repository.own]
            if self._levels[1:]
            else []
        )
        for folder in (*sorted(others), self._real / "objects/info"):
            mounts += ["--ro-bind-try", str(folder), str(folder)]
        return mounts

    def sync(self, secrets: list[Path] | None = None) -> list[str]:
        """Returns the files whose changes stay in the sandbox.

        Between commands it is given the project's hidden files, and those changes are then thrown away.
        """
        held_back = []
        with self._one_at_a_time:
            for name in sorted({*self._files_in(self._real), *self._files_in(self._private), *self._stamps}):
                real, private = _stamp(self._real / name), _stamp(self._private / name)
                was_real, was_private = self._stamps.get(name, (None, None))
                with contextlib.suppress(OSError):  # Such as the user's git holding a lock. It is tried again.
                    if private != was_private and self._copy_out(name):
                        real = _stamp(self._real / name)
                    elif real != was_real or (private != was_private and secrets is not None):
                        held_back += [str(name)] * (private != was_private)
                        private = self._copy_in(name)
                    else:
                        continue
                    self._stamps[name] = real, private
            if secrets is not None:
                self._exclude(secrets)
        return held_back

    def remove_links(self) -> None:
        """git would append a ref's log to whatever such a link leads to."""
        for top in (self._real / level / name for level in self._levels for name in ("logs", "refs")):
            for folder, folders, files in os.walk(top):
                for path in (Path(folder, name) for name in (*folders, *files)):
                    if os.path.islink(path):
                        _remove(path)

    def _files_in(self, root: Path) -> Iterator[Path]:
        for folder in (level / name for level in self._levels for name in ("", *COPIED_FOLDERS)):
            with contextlib.suppress(OSError), os.scandir(root / folder) as entries:
                files = [one.name for one in entries if not one.is_dir(follow_symlinks=False)]
                yield from (folder / name for name in files if not re.search(r"\.(lock|new|tmp)$|^index\.stash", name))

    def _copy_out(self, name: Path) -> bool:
        real, source = self._real / name, self._private / name
        is_config = str(name) == "config" and os.path.isfile(source)
        if not is_config and not self._state.fullmatch(str(name)):
            return False
        if not os.path.lexists(source):
            if name.name != "HEAD":
                _remove(real)
            return name.name != "HEAD"
        if not stat.S_ISREG(os.lstat(source).st_mode):
            return False
        with open_regular(source) as file:
            data, modified_at = file.read(), os.fstat(file.fileno()).st_mtime_ns
        if is_config:
            data = _with_upstreams_of(data, real.read_bytes())
        if (is_config and not data) or not self._is_harmless(name, data):
            return False
        real.parent.mkdir(exist_ok=True)
        with open(lock := Path(f"{real}.lock"), "xb") as file:
            try:
                file.write(data)
                file.flush()
                os.utime(lock, ns=(modified_at, modified_at))  # git compares the index's time with its entries'.
                lock.replace(real)
            except OSError:
                lock.unlink()
                raise
        return True

    def _is_harmless(self, name: Path, data: bytes) -> bool:
        if name.name == "HEAD":  # Without it, git would look for another repository.
            return bool(SOUND_HEAD.fullmatch(data))
        if name.name == "index" and SUBMODULE_MODE in data:  # `git status` obeys a submodule's own settings.
            return self._submodules_in(data) <= self._submodules_in(None)
        return not (re.search("todo|opts", name.name) and RUNS_A_PROGRAM.search(data))

    def _submodules_in(self, index: bytes | None) -> set[str]:
        rows = names_in(self.repository.ask_together(("ls-files", "-sz"), inside=self.repository.top, index=index)[0])
        return {row.partition("\t")[2] for row in rows if row.startswith("160000")}

    def _copy_in(self, name: Path) -> Stamp:
        copy = self._private / name
        if os.path.islink(copy) or not os.path.isfile(self._real / name):
            _remove(copy)
        if os.path.isfile(real := self._real / name):
            status, data = real.stat(), real.read_bytes()
            replace_file(copy, without_logins(data) if name.name.startswith("config") else data)
            with parent_of(copy) as folder:
                os.utime(copy.name, ns=(status.st_mtime_ns,) * 2, dir_fd=folder, follow_symlinks=False)
        return _stamp(copy)

    def _exclude(self, secrets: list[Path]) -> None:
        """Or `git add -A` would fail on a secret that it cannot read."""
        name, top = Path("info/exclude"), self.repository.top
        lines = [
            re.sub(r"[*?[\\ ]", r"\\\g<0>", f"\n/{one.relative_to(top)}") for one in secrets if one.is_relative_to(top)
        ]
        with contextlib.suppress(OSError):
            own = (self._real / name).read_bytes() if (self._real / name).exists() else b""
            if _stamp(self._private / name) != (wanted := own + os.fsencode("".join(lines))) and wanted:
                replace_file(self._private / name, wanted)
                self._stamps[name] = _stamp(self._real / name), _stamp(self._private / name)


def _with_upstreams_of(copy: bytes, real: bytes) -> bytes:
    """Nothing, unless the copy differs only in which branches of known remotes are tracked."""
    rest, upstreams = UPSTREAM.sub(b"", real), list(UPSTREAM.finditer(copy))
    are_known = all(one[1] == b"." or b'[remote "%b"]' % one[1] in real for one in upstreams)
    is_all = UPSTREAM.sub(b"", copy) == without_logins(rest) and rest.endswith(b"\n")
    return rest + b"".join(one[0] for one in upstreams) if are_known and is_all else b""


def _stamp(path: Path) -> Stamp:
    """A small file can change twice with no trace in its size, inode or time."""
    try:
        if stat.S_ISREG((status := os.lstat(path)).st_mode) and status.st_size < SMALL:
            with open_regular(path) as file:
                return file.read(SMALL)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def _remove(path: Path) -> None:
    """With its folder if that was an operation's, as git takes an empty one for an operation under way."""
    with contextlib.suppress(OSError):
        with parent_of(path) as folder:
            os.unlink(path.name, dir_fd=folder)
        if path.parent.name in COPIED_FOLDERS:
            with parent_of(path.parent) as folder:
                os.rmdir(path.parent.name, dir_fd=folder)
