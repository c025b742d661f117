"""Follows a turn from scan to scan, and gathers the changes that were its own. Every call here blocks."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path

from tui_agent.base.changes import Author, Change, Checkpoint
from tui_agent.workspace import mentions
from tui_agent.workspace.files.disk import real
from tui_agent.workspace.files.listing import SKIPPED
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.undo import journal as journals
from tui_agent.workspace.undo.authorship import Authorship
from tui_agent.workspace.undo.git_watch import GitWatch
from tui_agent.workspace.undo.journal import Journal, Span, Turn
from tui_agent.workspace.undo.scan import EMPTY, Scan
from tui_agent.workspace.undo.scanner import Roots, Scanner
from tui_agent.workspace.undo.store import Store
from tui_agent.workspace.undo.version import LISTED, Version, as_text, encoded, is_same

MOST_NAMED, MOST_COPIED = 2000, 200  # Of the paths that one command names, and no scan covers.
LEAST_SURE_FIRST: tuple[Author, ...] = ("unknown", "command", "agent")


class Watch:
    def __init__(self, project: Path, policy: Policy, store: Store, name: str, environment: Mapping[str, str]) -> None:
        self._project, self._policy, self._store, self._environment = project, policy, store, environment
        self.scanner = Scanner(project, store, policy.private)
        self.journal = Journal(store.folder / f"{name}.journal")
        self._scan_file = store.folder / f"{name}.scan"
        # Any earlier scan saves reading the files that have not changed since.
        self._scan = Scan.load(self._scan_file) or Scan.load(store.folder / "last.scan") or Scan({}, {})
        self._git = GitWatch(project)
        self._singles: dict[str, Version | None] = {}  # Files that are followed one by one, as they were last seen.
        self._new_places: list[str] = []  # Outside the project. A folder that appears there is the turn's.
        self._changes: dict[str, Change] = {}
        self._looked_at = 0
        self.spans: list[Span] = []

    def begin(self) -> None:
        self._singles, self._new_places, self._changes, self.spans = {}, [], {}, []
        self._looked_at = self.journal.now()
        self._keep_scan(self.scanner.scan(self._roots, self._scan, is_same_turn=False))
        self._git.begin()
        self.journal.write("turn", journals.VERSION, str(self._project), self._looked_at)

    def resume(self, turn: Turn) -> None:
        """Takes up a turn whose agent was killed."""
        self.spans, self._looked_at = list(turn.spans.values()), turn.looked_at
        self._singles = {name: Version.parse(version) for name, version in turn.singles.items()}
        for name, change in turn.changes:
            self._changes[name] = joined(self._changes.get(name), change)
        self._git.begin()

    def open_span(self, command: str, is_job: bool = False) -> Span:
        """This and `close_span` may be called during a look."""
        self.spans.append(span := Span(self.journal.now(), command=command[: mentions.LONGEST], is_job=is_job))
        self.journal.write("span", *astuple(span))
        return span

    def close_span(self, span: Span) -> None:
        span.end = self.journal.now()
        self.journal.write("span", *astuple(span))

    def look(self) -> list[str]:
        """Returns the names of the files that the turn has changed since the last look."""
        moment, before = self.journal.now(), self._scan
        after = self.scanner.scan(self._roots, before, is_same_turn=True)
        found = [one for one in before.differences(after) if one[0] not in self._singles]
        changed = self._take([*found, *self._look_at_singles(list(self._singles))])
        if any(name.endswith(".gitignore") for name, _, _ in found):
            self.scanner.forget_ignore_rules()
        self._looked_at = moment
        self._keep_scan(after)
        self.journal.write("looked", moment)
        return changed

    def follow_what_is_named(self, command: str) -> None:
        """Before a command runs. No scan covers the rest of the disk, but this tells where a moved file came from."""
        named = mentions.paths_in(command, self._project, self._environment)[:MOST_NAMED]
        paths = dict.fromkeys(real(path.parent) / path.name if path.name != ".." else real(path) for path in named)
        paths |= dict.fromkeys(real(path) for path in paths if os.path.islink(path))
        folders = [path for path in paths if not self._is_scanned(path) and os.path.isdir(path)]
        arrivals = [real(folder) / path.name for folder in folders[-3:] for path in paths if os.path.lexists(path)]
        outside = (
            path for path in (*paths, *arrivals) if not self._is_scanned(path) and self._is_worth_following(path)
        )
        names = list(dict.fromkeys(str(_first_missing(path)) for path in outside))
        self._follow(names + list(self._in_unlisted_folders(paths)))
        for name in (name for name in names if not self._singles[name]):
            self._new_places.append(name)
            self._scan.listings.setdefault(name, EMPTY)

    def before_write(self, path: Path) -> list[str]:
        """The names that writing this file may change: its own, and those of the folders that it needs."""
        missing = (folder for folder in path.parents if not os.path.lexists(folder))
        self._follow(names := [self._policy.label(one) for one in (path, *missing)], is_for_write=True)
        return names

    def after_write(self, names: list[str]) -> None:
        for name, old, new in self._look_at_singles(names):
            self._note(name, old, self._as_listed(name, new) if name != names[0] else new, "agent")

    def checkpoint(self) -> Checkpoint:
        changes = {
            encoded(name): change
            for name, change in self._changes.items()
            if not is_same(Version.parse(change.old), Version.parse(change.new))
        }
        spans = [Span(span.start, min(span.end, self.journal.now())) for span in self.spans if not span.is_job]
        inode = os.stat(self._project).st_ino if os.path.isdir(self._project) else 0
        times, unlisted = tuple((span.start, span.end) for span in spans), self._scan.unlisted if spans else ()
        lasting = tuple(self._git.lasting(spans))
        return Checkpoint(
            self._store.folder.name,
            changes,
            encoded(str(self._project)),
            inode,
            times,
            tuple(map(encoded, unlisted)),
            lasting,
        )

    def close(self) -> None:
        self.journal.close()
        with contextlib.suppress(OSError):
            if not self.spans:  # A turn that is cut off, as by a dropped connection, is recovered from it.
                self._scan_file.replace(self._store.folder / "last.scan")

    @property
    def _roots(self) -> Roots:
        added = (folder for folder in self._policy.covered if not folder.is_relative_to(self._project))
        whole = (str(folder) for folder in added if os.path.isdir(folder) and not Path.home().is_relative_to(folder))
        return dict.fromkeys(self._new_places, False) | dict.fromkeys(("", *whole), True)

    def _is_scanned(self, path: Path) -> bool:
        return any(path.is_relative_to(self._project / root) for root in self._roots)

    def _in_unlisted_folders(self, paths: Iterable[Path]) -> Iterator[str]:
        for path in (one for one in paths if self._project in one.parents and os.path.isfile(one)):
            if not self._scan.covers(name := self._policy.label(path)) and SKIPPED.isdisjoint(Path(name).parts):
                yield name

    def _is_worth_following(self, path: Path) -> bool:
        is_ours = any(map(path.is_relative_to, self._policy.private))
        is_system = str(path).startswith(("/dev/", "/proc/", "/sys/")) and not path.is_relative_to("/dev/shm")
        return (
            not is_ours
            and not is_system
            and (os.access(_first_missing(path).parent, os.W_OK) or os.access(path, os.W_OK))
        )

    def _keep_scan(self, scan: Scan) -> None:
        if scan.listings != self._scan.listings or not self._scan_file.exists():
            scan.save(self._scan_file)
        self._scan = scan

    def _follow(self, names: list[str], is_for_write: bool = False) -> None:
        """Whatever has happened to them since the last look is settled first."""
        for place, name in enumerate(name for name in names if name not in self._singles):
            if self._scan.covers(name):
                self._set_single(name, self._scan.versions_in(os.path.dirname(name)).get(name))
            elif place < MOST_COPIED:
                self._set_single(name, self._now(name, None, is_for_write))
            else:
                self._set_single(name, self.scanner.version_of(name, may_copy=False))
        self._take(list(self._look_at_singles(names)))

    def _look_at_singles(self, names: list[str]) -> Iterator[tuple[str, Version | None, Version | None]]:
        for name in names:
            old = self._singles[name]
            if (new := self._now(name, old, bool(old and old.is_kept))) != old:
                self._set_single(name, new)
                if not is_same(old, new):
                    yield name, old, new

    def _now(self, name: str, known: Version | None, must_copy: bool) -> Version | None:
        """A secret outside the project is not copied merely because a command names it."""
        is_open = not os.path.isabs(name) or not self._policy.is_secret(Path(name))
        may_copy = must_copy or (is_open and (not known or known.is_kept or self._scan.covers(name)))
        version = self.scanner.version_of(name, known, may_copy)
        is_listed = (
            version
            and version.is_folder
            and ((known and known.content == LISTED) or name in self._new_places or self._scan.covers(name))
        )
        return version._replace(content=LISTED) if version and is_listed else version

    def _as_listed(self, name: str, folder: Version | None) -> Version | None:
        self._set_single(name, listed := folder and folder._replace(content=LISTED))
        return listed

    def _set_single(self, name: str, version: Version | None) -> None:
        self._singles[name] = version
        self.journal.write("single", name, as_text(version))
        if version and version.is_folder and os.path.isabs(name) and not version.is_kept:
            self._scan.unlisted.setdefault(name, version)  # So that it stays in one piece if it is moved in.

    def _take(self, found: list[tuple[str, Version | None, Version | None]]) -> list[str]:
        authorship = Authorship(self._project, self._looked_at, list(self.spans), self.journal.path, self._environment)
        changed = []
        for name, old, new in found:
            if author := authorship.of(name, new):
                self._note(name, old, new, author)
                changed += [name] if any(one and one.content != LISTED for one in (old, new)) else []
        return changed

    def _note(self, name: str, old: Version | None, new: Version | None, author: Author) -> None:
        change = Change(as_text(old), as_text(new), author)
        self.journal.write("change", name, *astuple(change))
        self._changes[name] = joined(self._changes.get(name), change)


def _first_missing(path: Path) -> Path:
    """The path itself, if it or its folder is there."""
    return next((one for one in reversed(path.parents) if not os.path.lexists(one)), path)


def joined(earlier: Change | None, later: Change) -> Change:
    """If someone else may have changed the file in between, it goes back only as far as they left it."""
    is_anothers = earlier and earlier.author == "unknown" != later.author
    if not earlier or is_anothers or not is_same(Version.parse(earlier.new), Version.parse(later.old)):
        return later
    return Change(earlier.old, later.new, min(earlier.author, later.author, key=LEAST_SURE_FIRST.index))
