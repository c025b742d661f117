"""What a turn did to the project's repository, which undo leaves as it is. Every call here blocks."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tui_agent.base.text import count, one_line
from tui_agent.workspace.files.disk import fingerprint, open_regular
from tui_agent.workspace.git import Repository
from tui_agent.workspace.undo.journal import Span

REFLOG_LINE = re.compile(r"^(\w+) (\w+) .*> (\d+) [-+]\d+\t(.*)", re.MULTILINE)
SECOND = 1_000_000_000


class GitWatch:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._staged = (0, "")  # When the index last changed, and a fingerprint of what it stages.
        self._repository: Repository | None = None

    def begin(self) -> None:
        self._repository = Repository.around(self._project)
        self._staged = self._staged_now()

    def lasting(self, spans: list[Span]) -> Iterator[str]:
        if not (repository := self._repository) or not spans:
            return
        moves = [
            move
            for move in REFLOG_LINE.findall(_tail(repository.own / "logs/HEAD"))
            if any(span.start // SECOND <= int(move[2]) <= span.end // SECOND for span in spans)
        ]
        if moves and not any(span.holds(_changed_at(repository.own / "logs/HEAD")) for span in spans):
            moves = [move for move in moves if _changed_at(repository.own / "logs/HEAD") > spans[0].start]
        if commits := [move for move in moves if move[3].startswith("commit")]:
            first, (_, last, _, said) = commits[0][0], commits[-1]
            way_back = f" To take that back too: git reset {first[:10]}" if first.strip("0") else ""
            made = f"{count(len(commits), 'commit')}, up to {last[:10]} “{one_line(said.partition(': ')[2], 60)}”"
            yield f"The turn made {made}, and git keeps its history.{way_back}"
        elif moves:
            yield f"git stays where the turn left it ({one_line(moves[-1][3], 80)})."
        elif (now := self._staged_now())[1] != self._staged[1] and any(span.holds(now[0]) for span in spans):
            yield "What the turn staged in git stays staged. To unstage everything: git reset"

    def _staged_now(self) -> tuple[int, str]:
        """`git status` rewrites the index too, so its time alone says nothing."""
        if not self._repository or (changed_at := _changed_at(self._repository.own / "index")) == self._staged[0]:
            return self._staged
        return changed_at, fingerprint(self._repository.ask("ls-files", "--stage"))


def _changed_at(path: Path) -> int:
    with contextlib.suppress(OSError):
        return os.lstat(path).st_ctime_ns
    return 0


def _tail(path: Path) -> str:
    with contextlib.suppress(OSError), open_regular(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 100_000))
        return file.read().decode(errors="replace")
    return ""
