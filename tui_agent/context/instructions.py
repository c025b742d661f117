"""The system prompt."""

import os
import time

from tui_agent.sessions import Instructions
from tui_agent.settings import Settings
from tui_agent.storage import FOLDERS, read_text
from tui_agent.text import well_formed


def instructions_for(settings: Settings, stored: Instructions | None) -> Instructions:
    """A resumed session keeps the prompt that it had, unless an option or a change of folder calls for another."""
    project = well_formed(str(settings.project))
    if settings.bare:
        return Instructions("", project)
    if stored and stored.text and stored.project == project and settings.system is None:
        return stored
    return Instructions(_system_prompt(settings, project).strip(), project)


def _system_prompt(settings: Settings, project: str) -> str:
    if settings.system is not None:
        return settings.system
    if (own := FOLDERS.user_config_path / "system.md").exists():
        return read_text(own)
    system = os.uname()
    return (
        "You are a coding agent in the user's terminal. Use the tools to do the task, then answer briefly.\n"
        f"Folder: {project}\n"
        f"OS: {system.sysname} {system.machine}\n"
        f"Date: {time.strftime('%Y-%m-%d')}"
    )
