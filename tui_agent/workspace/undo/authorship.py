"""Tells who changed a file from when it changed, since nothing short of root can watch which process writes."""

import contextlib
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from tui_agent.base.changes import Author
from tui_agent.workspace import mentions
from tui_agent.workspace.undo.journal import Span, Turn, turns_in
from tui_agent.workspace.undo.version import Version, is_same


class Authorship:
    """For the changes between two scans."""

    def __init__(
        self, project: Path, since: int, spans: list[Span], journal: Path, environment: Mapping[str, str]
    ) -> None:
        self._project, self._since, self._journal, self._environment = project, since, journal, environment
        self._spans = [span for span in spans if span.end >= since]
        self._named: dict[tuple[str, Path], set[Path]] = {}

    def of(self, name: str, now: Version | None) -> Author | None:
        """None if it was not this turn."""
        if not self._spans:
            return None
        path = self._project / name
        moment, is_exact = self._change_time(path)
        ours = [span for span in self._spans if span.holds(moment) or (not is_exact and span.start <= moment)]
        if not ours or any(is_same(version, now) for version in self._written_by_others.get(path, ())):
            return None
        places = [path] if is_exact else [one for one in (path, *path.parents) if not self._project.is_relative_to(one)]
        is_named = any(self._names(span, self._project, place) for span in ours for place in places)
        if rivals := [(span, turn) for turn in self._others for span in turn.spans.values() if span.holds(moment)]:
            is_named_by_rival = any(self._names(span, Path(turn.folder), path) for span, turn in rivals)
            if is_named != is_named_by_rival:
                return "command" if is_named else None
            if not all(span.is_job for span, _ in rivals):
                return "unknown"
        is_in_a_command = any(span.holds(moment) and not span.is_job for span in ours)
        return "agent" if is_named else "command" if is_in_a_command else "unknown"

    def _change_time(self, path: Path) -> tuple[int, bool]:
        """What was deleted, or moved with its folder, has only the time of a folder above it, which may be later."""
        for place in (path, *path.parents):
            with contextlib.suppress(OSError):
                changed_at = os.lstat(place).st_ctime_ns
                if Span(self._since).holds(changed_at):
                    return changed_at, place == path
            if place == self._project:
                break
        return self._spans[-1].start, False  # The disk's clock is not ours.

    def _names(self, span: Span, folder: Path, path: Path) -> bool:
        if (key := (span.command, folder)) not in self._named:
            named = {Path(os.path.normpath(one)) for one in mentions.paths_in(span.command, folder, self._environment)}
            self._named[key] = named
        patterns = (str(one) for one in self._named[key] if "*" in one.name)  # What they matched may be gone.
        return path in self._named[key] or any(fnmatchcase(str(path), pattern) for pattern in patterns)

    @cached_property
    def _others(self) -> list[Turn]:
        """The turns of other sessions that have been at work meanwhile."""
        turns = []
        for journal in self._journal.parents[1].glob("*/*.journal"):
            with contextlib.suppress(OSError):
                if journal != self._journal and journal.stat().st_mtime_ns >= self._since - 1_000_000_000:
                    turns += turns_in(journal)
        return [turn for turn in turns if _overlap(Path(turn.folder), self._project)]

    @cached_property
    def _written_by_others(self) -> dict[Path, list[Version | None]]:
        written: dict[Path, list[Version | None]] = {}
        for turn in self._others:
            for name, change in turn.changes:
                version = Version.parse(change.new)
                if change.author == "agent" and version and version.modified_at >= self._since:
                    written.setdefault(Path(turn.folder, name), []).append(version)
        return written


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
