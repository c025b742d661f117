"""Where the file tools may go without asking."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.errors import AgentError
from tui_agent.workspace.permissions.secrets import is_secret_file

if TYPE_CHECKING:
    from tui_agent.workspace.sandbox.boundary import Sandbox


class Access:
    def __init__(self, project: Path, readable: list[Path], private: list[Path]) -> None:
        """`readable` folders, such as this session's logs, are open even inside the agent's `private` ones."""
        self.project = project.resolve()
        self.readable = [folder.resolve() for folder in readable]
        self.private = [folder.resolve() for folder in private]
        self.sandbox: Sandbox | None = None  # Set in auto mode.
        self._proven: Sandbox | None = None  # Kept across changes of mode, as jobs may be running in it.

    def confine(self, is_on: bool) -> None:
        self.sandbox = None
        if is_on:
            from tui_agent.workspace.sandbox.proof import proven_sandbox

            self.sandbox = self._proven = self._proven or proven_sandbox(self)

    def close(self) -> None:
        if self._proven:
            self._proven.close()
            self._proven = None

    def locate(self, name: str) -> Path:
        """The file that a command would reach by this name, with its links resolved."""
        if not name or "\0" in name:
            raise AgentError("A path cannot be empty or hold a NUL character.")
        path = self.project / os.path.expanduser(name)  # Path's version raises on an unknown user.
        return Path(os.path.realpath(self.sandbox.on_host(path) if self.sandbox else path))

    def label(self, path: Path) -> str:
        return str(path.relative_to(self.project) if path.is_relative_to(self.project) else path)

    def reads_freely(self, name: str, path: Path) -> bool:
        if is_secret_file(Path(name)) or is_secret_file(path):
            return False
        if self.sandbox:
            return self.sandbox.permission(path) != "hidden"
        is_private = any(path.is_relative_to(folder) for folder in self.private)
        return any(map(path.is_relative_to, self.readable)) or (path.is_relative_to(self.project) and not is_private)

    def is_ordinary(self, name: str, path: Path) -> bool:
        """Whether it is a file of the project that is neither secret nor git's own."""
        is_in_project = path.is_relative_to(self.project) and ".git" not in self.label(path).casefold().split("/")
        return is_in_project and self.reads_freely(name, path)

    def writes_freely(self, path: Path) -> bool:
        return self.sandbox is not None and self.sandbox.permission(path) == "write"
