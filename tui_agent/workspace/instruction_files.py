"""The project's AGENTS.md files and skills, which are sent unasked in every mode. Every call here blocks."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice
from tui_agent.base.files import entry_named, instructions_in, read_text, with_inclusions
from tui_agent.base.project import Document
from tui_agent.base.text import well_formed
from tui_agent.workspace.files.disk import open_regular, real
from tui_agent.workspace.files.listing import SKIPPED
from tui_agent.workspace.policy import Policy

MOST_AT_ONCE = 10
MOST_FOLDERS = 200  # That are looked into for one call.


class InstructionFiles:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def opening(self) -> Iterator[Document | Notice]:
        """From the repository's root down to the project, so that the nearest has the last word."""
        project, included = self._policy.project, set[Path]()
        for folder in (*(one for one in reversed(project.parents) if one.is_relative_to(self._policy.top)), project):
            if path := instructions_in(folder):
                yield from self._expanded(path, included)

    def deeper(self, paths: Iterable[Path], known: Collection[str]) -> Iterator[Document]:
        """Those below the project's top that hold for these paths. A dependency's are not the user's."""
        project, folders = self._policy.project, dict[str, None]()
        for path in (Path(os.path.normpath(one)) for one in paths):
            steps = path.relative_to(project).parts if path.is_relative_to(project) else ()
            if SKIPPED.isdisjoint(steps):
                folders |= dict.fromkeys("/".join(steps[: depth + 1]) for depth in range(len(steps)))
        for folder in list(folders)[:MOST_FOLDERS]:
            found = instructions_in(project / folder)
            if found and (label := well_formed(self._policy.label(found))) not in known:
                try:
                    texts = [one.text for one in self._expanded(found, set()) if isinstance(one, Document)]
                except AgentError as error:
                    texts = [f"[{error}]"]
                yield from (Document(label, text) for text in texts if text.strip())

    def under(self, paths: list[Path], names: list[str]) -> list[Path]:
        """Those among the project's files that are anywhere below one of these paths."""
        tops = {Path(os.path.normpath(path)) for path in paths}
        found = (self._policy.project / name for name in names if name.lower().endswith(("agents.md", "claude.md")))
        return [path for path in found if not tops.isdisjoint(path.parents)][:MOST_AT_ONCE]

    def skills(self, folders: tuple[str, ...]) -> Iterator[Document | Notice]:
        for folder in (one for name in folders for one in sorted((self._policy.project / name).glob("*/"))):
            if path := entry_named(folder, "SKILL.md"):
                try:
                    yield self.document(path)
                except AgentError as error:
                    yield Notice(f"Skipped a skill. {error}")

    def document(self, path: Path) -> Document | Notice:
        """A cloned repository can link to any file of the user's."""
        if not self._policy.may_instruct(target := real(path)):
            cause = f"{path} leads to {target}, which is outside the project or may hold secrets"
            return Notice(well_formed(f"{cause}, so it is not sent. To send it, allow read:{target}"))
        return Document(well_formed(str(path)), read_text(target, open_regular))

    def _expanded(self, path: Path, included: set[Path]) -> list[Document | Notice]:
        """Each file is included the first time that it is named."""
        included.add(real(path))
        if isinstance(document := self.document(path), Notice):
            return [document]
        notices: list[Notice] = []

        def text_of(named: Path) -> str:
            try:
                found = [] if real(named) in included else self._expanded(named, included)
            except AgentError as error:
                found = [Notice(f"{path} names a file that is not sent. {error}")]
            notices.extend(one for one in found if isinstance(one, Notice))
            return "".join(one.text for one in found if isinstance(one, Document))

        return [Document(document.path, with_inclusions(document.text, path, text_of)), *notices]
