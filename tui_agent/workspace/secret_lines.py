"""Keeps the lines of secret files out of what a search of a whole folder finds. It blocks."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.workspace import mentions
from tui_agent.workspace.files.disk import read_small, real
from tui_agent.workspace.policy import Policy

if TYPE_CHECKING:
    from tui_agent.workspace.sandbox.guarded import Guarded

SEARCHES = re.compile(r"grep\b.{0,200} (-\w*[rR]|--recursive)|\b(rg|ag|ack|git grep|xargs)\b| -exec")
SHORTEST = 8  # Characters. A shorter line says little, and may be in any file.


class SecretLines:
    def __init__(self, policy: Policy, state_folder: Path) -> None:
        self._policy, self._state_folder = policy, state_folder

    def left_out_of(self, output: str, command: str) -> str:
        """A secret that the command names has been asked about."""
        project = self._policy.project
        named = set(map(real, mentions.paths_in(command, project, {})))
        hidden = [path for path, zone in self._guarded.within({}, [project], afresh=True).items() if zone == "hidden"]
        for path in (path for path in hidden if path not in named and os.path.isfile(path)):
            lines = (line.strip() for line in read_small(path).decode(errors="replace").splitlines())
            for line in (line for line in lines if len(line) >= SHORTEST and line in output):
                output = output.replace(line, f"[left out, as it is a line of {self._policy.label(path)}]")
        return output

    @cached_property
    def _guarded(self) -> "Guarded":
        from tui_agent.workspace.sandbox.guarded import Guarded

        return Guarded(self._policy, self._state_folder)
