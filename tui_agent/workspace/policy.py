"""What the model may read and write unasked. The sandbox, the file tools and the allow rules all ask here."""

import contextlib
import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from tui_agent.base import programs
from tui_agent.base.grants import Grants, Host
from tui_agent.base.project import Tenancy
from tui_agent.workspace import installation, mentions, secrets
from tui_agent.workspace.files.disk import label_in, read_small, real
from tui_agent.workspace.git import Repository

Permission = Literal["hidden", "read", "write"]
Zones = dict[Path, Permission]  # The innermost zone over a path decides.


class Policy:
    """Paths are whole, and have had their links resolved unless they are said to be as named."""

    def __init__(self, tenancy: Tenancy, logs: Path) -> None:
        self.project = real(Path(tenancy.folder))
        self._repository = Repository.around(self.project)
        is_in_repository = self._repository and not Path.home().resolve().is_relative_to(self._repository.top)
        self.top = self._repository.top if self._repository and is_in_repository else self.project
        self.mode = "ask"
        self.private = [real(Path(folder)) for folder in tenancy.private]
        self.readable = [real(Path(folder)) for folder in (str(logs), *tenancy.readable)]
        top = Path(glob.escape(str(self.project)))
        paths = [os.path.normpath(top / os.path.expanduser(one)) for one in tenancy.hide if "/" in one.rstrip("/")]
        self._hidden_names = _pattern_of([one for one in tenancy.hide if "/" not in one.rstrip("/")])
        self._hidden_paths = _pattern_of(paths)
        self._hidden_elsewhere = [pattern for pattern in paths if not Path(pattern).is_relative_to(top)]
        self._stores = {real(store) for store in secrets.credential_stores()} | set(self.private)
        self.hides_more = bool(tenancy.hide)
        self.first_paths: dict[str, str] = {}  # Where a secret was before a confined command moved its folder.
        self._fixtures: dict[tuple[Path, int], bool] = {}
        self.covered: list[Path] = []  # Every folder that has been open to change, and so to undo.
        self.on_change: Callable[[], None] = lambda: None
        self.grant(Grants())
        programs.distrust(self.project)

    def grant(self, grants: Grants) -> None:
        self.grants = grants
        self.writes: list[Path] = []
        self.added: list[Path] = []
        histories = [name for name in grants.write if os.path.basename(name.rstrip("/")) == ".git"]
        for name in grants.dir:
            self.added += self._granted(name)
        for name in grants.write:
            self.writes += [path for path in self._granted(name) if not _is_gits(path)]
        self.reads = [path for name in grants.read for path in self._granted(name)]
        self._edits = [self.project / name for name in grants.edit]
        self._histories = list(dict.fromkeys(filter(None, map(self._repository_of, histories))))
        for folder in (one for one in (*self.writes, *self.added) if one not in self.covered):
            programs.distrust(folder)
            self.covered.append(folder)
        self.on_change()

    @contextlib.contextmanager
    def lending(self, rules: list[str]) -> Iterator[None]:
        kept = self.grants
        if (lent := kept.plus(rules)) != kept:
            self.grant(lent)
        try:
            yield
        finally:
            if self.grants == lent != kept:
                self.grant(kept)

    def is_granted(self, rule: str) -> bool:
        kind, _, name = rule.partition(":")
        if kind == "net":
            return any(one.covers(host) for one in self.grants.hosts if (host := Host.parse(name)))
        if kind == "write" and os.path.basename(name) == ".git":
            self.grant(self.grants)  # The repository may be new.
            return self._repository_of(name) in self._histories
        places = [self.project, *self.added, *self.writes] + [self.top, *self.reads] * (kind == "read")
        return _is_within(path := self.resolve(name), places) and not self.is_secret(path)

    @property
    def histories(self) -> list[Repository]:
        """The repositories in which a confined command may commit."""
        return [] if self.mode == "plan" else self._histories

    @property
    def open_folders(self) -> list[Path]:
        return [self.top, *self.added, *self.reads, *self.writes]

    def resolve(self, name: str) -> Path:
        return real(self.project / os.path.expanduser(name))

    def is_secret(self, path: Path, named: Path | None = None) -> bool:
        """A grant uncovers a secret by naming it, never by naming a folder around it.

        `named` is the path before its links were resolved. What `.env` links to is secret, whatever it is called.
        """
        opened = (self.project, *self.readable, *self.reads, *self.writes, *self.added)
        for place in (path, *path.parents):
            if place in opened:
                if place == path:
                    return False
                break
            if place in self._stores or self.is_hidden_by_setting(place):
                return True
        if named and named.name != path.name and os.path.isfile(path):
            return bool(
                secrets.SECRET_FILE.fullmatch(named.name) or self.is_hidden_by_setting(named)
            ) or self.is_secret(path)
        return self._is_secret_file(path)

    def is_hidden_by_setting(self, path: Path | str) -> bool:
        paths = (str(path), self.first_paths.get(str(path), ""))
        return bool(self._hidden_names.match(os.path.basename(path)) or any(map(self._hidden_paths.match, paths)))

    def may_read(self, path: Path, named: Path, sandbox: Zones) -> bool:
        """`sandbox` is empty where there is none."""
        if self.mode == "yolo":
            return True
        if sandbox:
            is_open = permission_in(sandbox, path) != "hidden" and path.parts[1:2] != ("proc",)
        else:
            is_open = _is_within(path, [*self.open_folders, *self.readable])
        return is_open and not self.is_secret(path, named)

    def may_write(self, path: Path, named: Path, sandbox: Zones) -> bool:
        if self.mode == "yolo":
            return True
        is_open = permission_in(sandbox, path) == "write" if sandbox else _is_within(path, [*self._edits, *self.writes])
        return is_open and not self.is_secret(path, named) and not self._is_run_later(path)

    def is_ordinary(self, path: Path) -> bool:
        """Whether it is a file of the project that an `edit:` rule can cover."""
        return path.is_relative_to(self.project) and not self.is_secret(path) and not self._is_run_later(path)

    def may_instruct(self, path: Path) -> bool:
        """Whether it may be sent as instructions or as a skill, which happens unasked in every mode."""
        open_folders = [self.top, *self.readable, *self.reads]
        return _is_within(path, open_folders) and not self.is_secret(path) and not _is_gits(path)

    def secrets_named(self, command: str, environment: Mapping[str, str]) -> list[str]:
        if len(command) > mentions.LONGEST:
            return ["more words than can be checked"]
        variables = mentions.variables_in(command) & environment.keys()
        found = [f"${name}" for name in sorted(variables) if secrets.is_secret_variable(name, environment[name])]
        for named in mentions.paths_in(command, self.project, environment):
            if os.path.lexists(named) and self.is_secret(path := real(named), named):
                found.append(self.label(path))
        return list(dict.fromkeys(found))

    def zones(self) -> Zones:
        """What a sandbox is to be like, but for what has to be looked for in the project."""
        hidden = (real(Path(path)) for pattern in self._hidden_elsewhere for path in glob.glob(pattern))
        zones: Zones = dict.fromkeys((*self._stores, *hidden), "hidden")
        zones |= dict.fromkeys((self.project, *self.writes, *self.added), "read" if self.mode == "plan" else "write")
        for folder in (self.top, *([self._repository.common] if self._repository else []), *self.readable, *self.reads):
            if permission_in(zones, folder) != "write":
                zones[folder] = "read"
        for folder in installation.folders():
            if permission_in(zones, folder) == "write" and folder not in zones:
                # As mount points, the folders above it cannot be renamed to make way for an impostor.
                zones |= {above: "write" for above in folder.parents if permission_in(zones, above) == "write"}
                zones[folder] = "read"
        return zones

    def label(self, path: Path) -> str:
        return label_in(self.project, path)

    def _granted(self, name: str) -> list[Path]:
        """Nothing for a link that leads out of a folder where a model could have made it."""
        named = Path(os.path.normpath(self.project / os.path.expanduser(name)))
        path, around = real(named), filter(named.is_relative_to, (self.project, *self.writes, *self.added))
        return [path] if all(map(path.is_relative_to, around)) else []

    def _repository_of(self, name: str) -> Repository | None:
        """`.git` is the project's, even where that is in a folder above it or belongs to a worktree."""
        folders = self._granted(os.path.dirname(name.rstrip("/")) or ".")
        repository = Repository.around(folders[0]) if folders else None
        return repository if repository and not Path.home().resolve().is_relative_to(repository.top) else None

    def _is_secret_file(self, path: Path) -> bool:
        if secrets.is_settings_file(path):
            return secrets.without_logins(settings := read_small(path)) != settings
        if secrets.PROCESS_FILE.fullmatch(str(path)):
            return True
        return bool(secrets.SECRET_FILE.fullmatch(path.name)) and not os.path.isdir(path) and not self._is_fixture(path)

    def _is_fixture(self, path: Path) -> bool:
        """Certificates, and the keys and package settings that git tracks, are what tests and builds need."""
        if not (is_key := secrets.KEY_FILE.fullmatch(path.name)) and path.name != ".npmrc":
            return False
        data = read_small(path)
        if data and (key := (path, hash(data))) not in self._fixtures:
            repository = Repository.around(path.parent)
            is_harmless = is_key or secrets.without_logins(data) == data
            self._fixtures[key] = secrets.is_certificate(data) or bool(
                is_harmless and repository and path.is_relative_to(self.project) and repository.tracks(path, data)
            )
        return bool(data) and self._fixtures[key]

    def _is_run_later(self, path: Path) -> bool:
        """By git, or by the agent itself."""
        own = [folder for folder in installation.folders() if not self.project.is_relative_to(folder)]
        return _is_gits(path) or _is_within(path, own)


def zone_over(zones: Zones, path: Path) -> Path | None:
    return next((place for place in (path, *path.parents) if place in zones), None)


def permission_in(zones: Zones, path: Path) -> Permission:
    return zones[zone] if (zone := zone_over(zones, path)) else "read"


def _is_within(path: Path, folders: list[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


def _is_gits(path: Path) -> bool:
    return ".git" in map(str.casefold, path.parts)


def _pattern_of(patterns: list[str]) -> re.Pattern[str]:
    """`**/` also stands for no folder at all."""
    spelled = {spelling.rstrip("/") for one in patterns for spelling in (one, one.replace("**/", ""))}
    return re.compile("|".join(map(fnmatch.translate, spelled)) or "(?!)", re.IGNORECASE)
