"""`--worktree`: a checkout of one's own, beside the repository. Every call here blocks."""

import fcntl
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from tui_agent.base import programs
from tui_agent.base.errors import UsageError
from tui_agent.base.text import count, one_line
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.files.listing import SKIPPED
from tui_agent.workspace.git import Repository, names_in

NOTHING_RUNS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
UNFINISHED = ("MERGE_HEAD", "rebase-merge", "rebase-apply", "sequencer", "BISECT_LOG", "locked", "modules")


class Worktree:
    def __init__(self, project: Path, name: str) -> None:
        """Makes it, or goes back to the one of that name. An empty name is made up."""
        if not (main := Repository.around(project := real(project))) or not main.ask("rev-parse", "--verify", "HEAD"):
            raise UsageError(f"--worktree needs a git repository with a commit, and {project} is not in one.")
        programs.distrust(main.top)
        self.name, self._main = name or f"agent-{time.strftime('%m%d-%H%M')}-{os.urandom(2).hex()}", main
        if self.name.startswith("-") or not main.ask("check-ref-format", "--normalize", f"refs/heads/{self.name}"):
            raise UsageError(
                f"{one_line(self.name, 60)!r} cannot name a branch. Write --worktree NAME before the prompt."
            )
        home = main.same_place_in_main_worktree(main.top)
        self._top = home.with_name(f"{home.name}.worktrees") / self.name.replace("/", "-")
        self._is_new_branch = not main.ask("rev-parse", "--verify", f"refs/heads/{self.name}")
        if not self._top.exists():
            place = ("-b", self.name, str(self._top)) if self._is_new_branch else (str(self._top), self.name)
            self._git("worktree", "add", "--quiet", *place)
        own = Repository.around(self._top)
        if not own or own.top != self._top or own.common != main.common:
            raise UsageError(f"{self._top} is there, and is not a worktree of this repository. Choose another name.")
        self._own, self._lock = own, os.open(own.own, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        self.project = self._top / project.relative_to(main.top)
        self.project.mkdir(parents=True, exist_ok=True)

    def leave(self) -> str:
        """Removes it only if nothing would be lost. Returns what to tell the user."""
        name, reason = shlex.quote(self.name), self._reason_to_keep()
        commits = len(self._main.ask("rev-list", f"HEAD..refs/heads/{self.name}").split())
        merge = f"Its branch has {count(commits, 'new commit')}. To take them: git merge {name}" * bool(commits)
        try:
            if reason:
                ways = merge or f"Commit there, then: git merge {name}"
                return f"The worktree stays in {self._top}, as {reason}. To go back: --worktree {name}\n{ways}"
            for folder in (self._top, self._own.own):
                shutil.rmtree(folder, ignore_errors=True)
            if self._is_new_branch and not commits:
                self._git("branch", "--delete", self.name, must_succeed=False)
            if not any(self._top.parent.iterdir()):
                self._top.parent.rmdir()
            return f"Removed the worktree {self.name}, which held nothing but its commits.\n{merge}".strip()
        finally:
            os.close(self._lock)

    def _reason_to_keep(self) -> str:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return "another instance is using it"
        if self._own.branch != self.name or any((self._own.own / name).exists() for name in UNFINISHED):
            return "it has left its branch, is locked, or is in the middle of something"
        options = ("-z", "--branch", "--ignored=matching", "--ignore-submodules=all", "--no-renames")
        branch, *rows = names_in(self._own.ask("status", *options)) or [""]
        own = [row[3:] for row in rows if not row.startswith("!!") or SKIPPED.isdisjoint(Path(row[3:]).parts)]
        if own:
            return f"{count(len(own), 'file')} there, such as {one_line(own[0], 80)}, would be lost"
        return "" if branch else "git cannot say what is in it"

    def _git(self, *arguments: str, must_succeed: bool = True) -> None:
        """With the repository's own settings, which a checkout needs for filters such as LFS."""
        argv = [programs.find("git") or "git", *NOTHING_RUNS, *arguments]
        done = subprocess.run(argv, cwd=self._main.top, env=programs.environment(), capture_output=True, input=b"")
        if done.returncode and must_succeed:
            raise UsageError(f"Cannot make the worktree. git said: {one_line(done.stderr.decode(errors='replace'))}")
