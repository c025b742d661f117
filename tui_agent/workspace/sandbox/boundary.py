"""What the sandbox lets through. Commands and file tools are both held to this one list."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from tui_agent.errors import AgentError
from tui_agent.workspace.access import Access
from tui_agent.workspace.secrets import credential_stores, is_secret_variable

Permission = Literal["hidden", "read", "write"]


class NoSandbox(AgentError):
    pass


class Sandbox(ABC):
    shared_folders: tuple[str, ...] = ()  # Where other programs keep their sockets and scratch files.

    def __init__(self, access: Access) -> None:
        self.access = access
        self.temp = Path(tempfile.mkdtemp(prefix="tui-agent-")).resolve()
        self._hidden = [*map(Path, self.shared_folders), *credential_stores(), *access.private]
        self._nested_repositories = [*access.project.glob("*/.git"), *access.project.glob("*/*/.git")]

    @abstractmethod
    def wrap(self, argv: list[str]) -> list[str]:
        """The command line that runs `argv` confined."""

    def rules(self) -> dict[Path, Permission]:
        """Outermost first. The innermost rule over a path decides, and with none it is read-only."""
        project = self.access.project
        rules: dict[Path, Permission] = {path.resolve(): "hidden" for path in self._hidden}
        repository = next((folder for folder in project.parents if (folder / ".git").exists()), None)
        for folder in filter(None, (repository, *self.access.readable)):
            if folder not in rules and not folder.is_relative_to(project):
                rules[folder] = "read"
        rules |= {project: "write", self.temp: "write"}
        rules |= {path.resolve(): "read" for path in (project / ".git", *self._nested_repositories)}
        return dict(sorted(rules.items(), key=lambda rule: len(rule[0].parts)))

    def permission(self, path: Path) -> Permission:
        folded = Path(str(path).casefold())  # On macOS, .GIT is .git.
        over = [
            permission
            for folder, permission in self.rules().items()
            if path.is_relative_to(folder) or (permission != "write" and folded.is_relative_to(str(folder).casefold()))
        ]
        return over[-1] if over else "read"

    def on_host(self, path: Path) -> Path:
        return path

    def inner_pid(self, pid: int) -> int | None:
        """The number by which a confined command knows a process."""
        return pid

    def environment(self, outer: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in outer.items() if not is_secret_variable(name, value)}
        return kept | {"TMPDIR": str(self.temp), "XDG_CACHE_HOME": str(self.temp / "cache"), "GIT_OPTIONAL_LOCKS": "0"}

    def close(self) -> None:
        shutil.rmtree(self.temp, ignore_errors=True)
