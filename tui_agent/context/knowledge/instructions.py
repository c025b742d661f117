"""The system prompt: a few facts, the AGENTS.md files, and the list of skills."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tui_agent.base.events import Emit, Notice
from tui_agent.base.files import entry_named, instructions_in, read_text, with_inclusions
from tui_agent.base.project import Document, Project
from tui_agent.base.settings import Settings
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import well_formed
from tui_agent.context.knowledge.skills import Skill
from tui_agent.sessions.records import Instructions

OUT_OF_DATE = (
    "AGENTS.md or the skills have changed. This session keeps its instructions, and a new one reads them again."
)


def instructions_for(
    settings: Settings,
    project: Project,
    stored: Instructions | None,
    documents: Sequence[Document | Notice],
    skills: Mapping[str, Skill],
    emit: Emit,
) -> Instructions:
    """A resumed session keeps the prompt that it had, unless an option or a change of folder calls for another."""
    if settings.bare:
        return Instructions("", project.folder)
    own = [well_formed(part) for part in (*_sections(documents, emit), _skill_list(skills)) if part]
    if stored and stored.text and stored.project == project.folder and settings.system is None:
        if not all(part in stored.text for part in own):
            emit(Notice(OUT_OF_DATE, "new_session"))
        return stored
    if stored and stored.project != project.folder:
        emit(Notice(f"This session last worked in {stored.project}, and now works in {project.folder}."))
    opening = well_formed(_system_prompt(settings, project)).strip()
    return Instructions("\n\n".join(filter(None, [opening, *own])), project.folder)


def _system_prompt(settings: Settings, project: Project) -> str:
    if settings.system is not None:
        return settings.system
    if own := entry_named(FOLDERS.user_config_path, "system.md"):
        return read_text(own)
    return (
        "You are a coding agent in the user's terminal. Use the tools to do the task, then answer briefly.\n"
        f"Folder: {project.folder}\n"
        f"OS: {project.system}\n"
        f"Date: {time.strftime('%Y-%m-%d')}"
    )


def _sections(documents: Sequence[Document | Notice], emit: Emit) -> Iterator[str]:
    """The user's own first, so that the project's have the last word."""
    users = instructions_in(FOLDERS.user_config_path)
    for document in (*([Document(str(users), _expanded(users, set()))] if users else []), *documents):
        if isinstance(document, Notice):
            emit(document)
        elif text := document.text.strip():
            path = Path(document.path)
            with contextlib.suppress(ValueError):
                path = Path("~", path.relative_to(Path.home()))
            yield f"Instructions from {path}:\n{text}"


def _expanded(path: Path, included: set[Path]) -> str:
    if (whole := path.resolve()) in included:
        return ""
    included.add(whole)
    return with_inclusions(read_text(path), path, lambda named: _expanded(named, included))


def _skill_list(skills: Mapping[str, Skill]) -> str:
    rows = "".join(f"\n- {one.name}: {one.description} ({one.path})" for one in skills.values() if one.is_offered)
    return rows and f"Skills. When one fits the task, or another names it, read its file and follow it:{rows}"
