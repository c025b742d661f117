"""The system prompt: a few facts, the AGENTS.md files, and the list of skills."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from tui_agent.base.errors import UsageError
from tui_agent.base.events import Emit, Notice
from tui_agent.base.settings import Settings
from tui_agent.base.storage import FOLDERS, entry_named, read_text
from tui_agent.base.text import well_formed
from tui_agent.context.knowledge.skills import Skill
from tui_agent.sessions.records import Instructions
from tui_agent.workspace.permissions.secrets import is_secret_file

OUT_OF_DATE = "AGENTS.md or the skills have changed. This session keeps its instructions; /new reads them again."


def instructions_for(
    settings: Settings, stored: Instructions | None, skills: Mapping[str, Skill], emit: Emit
) -> Instructions:
    """A resumed session keeps the prompt that it had, unless an option or a change of folder calls for another."""
    project = well_formed(str(settings.project))
    if settings.bare:
        return Instructions("", project)
    own = [well_formed(part) for part in (*_project_instructions(settings.project), _skill_list(skills)) if part]
    if stored and stored.text and stored.project == project and settings.system is None:
        if not all(part in stored.text for part in own):
            emit(Notice(OUT_OF_DATE))
        return stored
    opening = well_formed(_system_prompt(settings, project)).strip()
    return Instructions("\n\n".join(filter(None, [opening, *own])), project)


def _system_prompt(settings: Settings, project: str) -> str:
    if settings.system is not None:
        return settings.system
    if own := entry_named(FOLDERS.user_config_path, "system.md"):
        return read_text(own)
    system = os.uname()
    return (
        "You are a coding agent in the user's terminal. Use the tools to do the task, then answer briefly.\n"
        f"Folder: {project}\n"
        f"OS: {system.sysname} {system.machine}\n"
        f"Date: {time.strftime('%Y-%m-%d')}"
    )


def _project_instructions(project: Path) -> Iterator[str]:
    """The user's own first, then from the repository's root down, so that the nearest has the last word."""
    upwards = [project, *project.parents]
    depth = next((n for n, folder in enumerate(upwards) if (folder / ".git").exists()), 0)
    for folder in (FOLDERS.user_config_path, *upwards[depth::-1]):
        if path := entry_named(folder, "AGENTS.md") or entry_named(folder, "CLAUDE.md"):
            target = path.resolve()  # A cloned repository can link to any file of the user's.
            if is_secret_file(target) or not (target.suffix.lower() == ".md" or target.is_relative_to(upwards[depth])):
                raise UsageError(f"{path} links to {target}, which may hold secrets. Remove the link.")
            with contextlib.suppress(ValueError):
                path = Path("~", path.relative_to(Path.home()))
            if text := read_text(target).strip():
                yield f"Instructions from {path}:\n{text}"


def _skill_list(skills: Mapping[str, Skill]) -> str:
    rows = "".join(f"\n- {skill.name}: {skill.description} ({skill.path})" for skill in skills.values())
    return rows and f"Skills. When one fits the task, or another names it, read its file and follow it:{rows}"
