"""Runs git for the agent's own purposes, and reads the project's repository as data. Every call here blocks.

A repository's settings can name programs for git to run, and a model may have written them. So git is never pointed at
the project's own `.git`, only at a folder of ours that links to its data and has none of those settings.
"""

import contextlib
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.text import one_line
from tui_agent.workspace.files.disk import read_small

OWN_DATA = ("index", "sharedindex.*")  # Of one worktree.
COMMON_DATA = ("objects", "refs", "reftable", "packed-refs", "shallow", "info")
FORMAT_SETTINGS = {
    "core": "repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf",
    "extensions": "objectformat|refstorage",
}
PATIENCE = 60


def start_git(git_folder: Path, work_tree: Path, *arguments: str) -> subprocess.Popen[bytes]:
    if not (git := programs.find("git")):
        raise AgentError("git is not installed")
    inherited = ("PATH", "HOME", "XDG_CONFIG_HOME", "DEVELOPER_DIR")
    environment = {name: value for name, value in programs.environment().items() if name in inherited} | {
        "GIT_DIR": str(git_folder),
        "GIT_WORK_TREE": str(work_tree),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "MALLOC_TOP_PAD_": "4000000",  # Or glibc returns zlib's buffers to the kernel after each file.
    }
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            [git, *arguments],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=work_tree,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise AgentError(f"git cannot be run: {reason(error)}") from None


def finish_git(
    git: subprocess.Popen[bytes], input: bytes = b"", successes: tuple[int, ...] = (0,), patience: float = PATIENCE
) -> bytes:
    try:
        output, complaint = git.communicate(input, patience)
    except subprocess.TimeoutExpired:
        git.kill()
        output, complaint = git.communicate()[0], b"nothing in time"
    if git.returncode not in successes:
        raise AgentError(f"git said: {one_line(complaint.decode(errors='replace'))}")
    return output


def names_in(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def object_id(data: bytes, algorithm: str = "sha1") -> str:
    digest = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


@data
class Repository:
    top: Path
    own: Path  # The git folder of this worktree.
    common: Path  # That of the repository. It is `own` unless this is a linked worktree.

    @staticmethod
    def around(folder: Path) -> "Repository | None":
        """A `.git` file is believed only if the folder that it names points back."""
        for top in (folder, *folder.parents):
            if os.path.isdir(marker := top / ".git") and not os.path.islink(marker):
                return Repository(top, marker, marker)
            if os.path.lexists(marker):
                own = _pointed_at(top, read_small(marker).removeprefix(b"gitdir: "))
                if own.parent.name == "worktrees" and _pointed_at(own, read_small(own / "gitdir")) == marker:
                    return Repository(top, own, own.parent.parent)
                submodule = re.search(rb"^\s*worktree = (.*)", read_small(own / "config"), re.MULTILINE)
                return Repository(top, own, own) if submodule and _pointed_at(own, submodule[1]) == top else None
        return None

    def same_place_in_main_worktree(self, folder: Path) -> Path:
        main = self.common.parent if self.common.name == ".git" else self.common
        return folder if self.own == self.common else main / folder.relative_to(self.top)

    @property
    def branch(self) -> str:
        """Empty if none is checked out."""
        named = re.match(rb"ref: refs/heads/([^.\s]\S*)", read_small(self.own / "HEAD"))
        return os.fsdecode(named[1]) if named else ""

    def ask(self, *arguments: str, inside: Path | None = None) -> bytes:
        """For git commands that change nothing. Empty if git cannot answer."""
        return self.ask_together(arguments, inside=inside or self.top)[0]

    def ask_together(
        self, *questions: tuple[str, ...], inside: Path, patience: float = PATIENCE, index: bytes | None = None
    ) -> list[bytes]:
        answers = [b""] * len(questions)
        with contextlib.suppress(AgentError, OSError), self._stand_in() as folder:
            if index is not None:
                (folder / "index").unlink(missing_ok=True)
                (folder / "index").write_bytes(index)
            for place, git in enumerate([start_git(folder, self.top, "-C", str(inside), *one) for one in questions]):
                with contextlib.suppress(AgentError):
                    answers[place] = finish_git(git, patience=patience)
        return answers

    def tracks(self, path: Path, data: bytes) -> bool:
        """Whether the index has this very content there. A name alone is something that a command could add."""
        entry = self.ask("--literal-pathspecs", "ls-files", "--stage", "--", str(path)).decode(errors="replace").split()
        contents = (data, data.replace(b"\r\n", b"\n"))
        return bool(entry) and entry[1] in [object_id(one, kind) for one in contents for kind in ("sha1", "sha256")]

    @contextlib.contextmanager
    def _stand_in(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="tui-agent-git-") as name:
            folder, settings = Path(name), read_small(self.common / "config").decode(errors="replace")
            for source, patterns in ((self.own, OWN_DATA), (self.common, COMMON_DATA)):
                for path in (path for pattern in patterns for path in source.glob(pattern)):
                    (folder / path.name).symlink_to(path)
            (folder / "HEAD").write_bytes(read_small(self.own / "HEAD"))
            kept = (
                f"[{section}]\n{setting[0]}\n"
                for section, names in FORMAT_SETTINGS.items()
                for setting in re.finditer(rf"(?im)^\s*({names})\s*=\s*\w+$", settings)
            )
            (folder / "config").write_text("".join(kept))
            yield folder


def _pointed_at(folder: Path, pointer: bytes) -> Path:
    return Path(os.path.realpath(folder / os.fsdecode(pointer.replace(b"\0", b"").strip())))
