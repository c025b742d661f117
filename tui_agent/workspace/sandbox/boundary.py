"""What the sandbox lets through. Commands and file tools are both held to this one list."""

import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from tui_agent.base.errors import AgentError
from tui_agent.workspace.commands.host import Host
from tui_agent.workspace.permissions.access import Access
from tui_agent.workspace.permissions.secrets import credential_stores, is_secret_variable

Permission = Literal["hidden", "read", "write"]


class NoSandbox(AgentError):
    pass


class Sandbox(ABC):
    shared_folders: tuple[str, ...] = ()  # Where other programs keep their sockets and scratch files.

    def __init__(self, access: Access) -> None:
        self.access = access
        self.temp = Path(tempfile.mkdtemp(prefix="tui-agent-")).resolve()
        self.rules = self._rules()
        self._innermost_first = [
            (f"{folder}/".replace("//", "/"), rule) for folder, rule in reversed(self.rules.items())
        ]

    @abstractmethod
    def host(self) -> Host:
        """For the next command."""

    def environment(self, outer: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in outer.items() if not is_secret_variable(name, value)}
        return kept | {"TMPDIR": str(self.temp), "XDG_CACHE_HOME": str(self.temp / "cache"), "GIT_OPTIONAL_LOCKS": "0"}

    def permission(self, path: Path) -> Permission:
        return self.rule_over(path)[1]

    def rule_over(self, path: Path) -> tuple[str, Permission]:
        name = f"{path}/"
        for folder, permission in self._innermost_first:
            # On macOS, .GIT is .git.
            if name.startswith(folder) or (permission != "write" and name.casefold().startswith(folder.casefold())):
                return folder, permission
        return "/", "read"

    def on_host(self, path: Path) -> Path:
        return path

    def inner_pid(self, pid: int) -> int | None:
        """The number by which a confined command knows a process."""
        return pid

    def close(self) -> None:
        shutil.rmtree(self.temp, ignore_errors=True)

    def _rules(self) -> dict[Path, Permission]:
        """Outermost first. The innermost rule over a path decides, and with none it is read-only."""
        project = self.access.project
        hidden = (*map(Path, self.shared_folders), *credential_stores(), *self.access.private)
        rules: dict[Path, Permission] = {path.resolve(): "hidden" for path in hidden}
        repository = next((folder for folder in project.parents if (folder / ".git").exists()), None)
        for folder in filter(None, (repository, *self.access.readable, *self._programs_in_shared_folders())):
            if folder not in rules and not folder.is_relative_to(project):
                rules[folder] = "read"
        rules |= {project: "write", self.temp: "write"}
        for git in (project / ".git", *project.glob("*/.git"), *project.glob("*/*/.git")):
            if git.resolve().is_relative_to(project):  # A link must not open up what it points to.
                rules[git.resolve()] = "read"
        return dict(sorted(rules.items(), key=lambda rule: len(rule[0].parts)))

    def _programs_in_shared_folders(self) -> Iterator[Path]:
        """A virtual environment that happens to be under /tmp still has to work."""
        for folder in map(Path, (*os.get_exec_path(), sys.prefix, sys.base_prefix)):
            if folder.is_absolute() and any(Path(shared) in folder.parents for shared in self.shared_folders):
                yield (folder.parent if os.access(folder.parent / "pyvenv.cfg", os.F_OK) else folder).resolve()
