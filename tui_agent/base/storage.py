"""Where the user's files live, and the small state files in which the app remembers things."""

import json
import os
from pathlib import Path
from typing import Any

from platformdirs import PlatformDirs

from tui_agent.base.errors import AgentError, UsageError, reason
from tui_agent.base.files import WHERE_TO_WRITE, open_private, read_text

FOLDERS = PlatformDirs("tui-agent")
STATE_VERSION = 1


def memory_file() -> Path:
    return FOLDERS.user_data_path / "memory.sqlite"


def load_state(name: str) -> dict[str, Any]:
    """What the app remembered under this name."""
    path = FOLDERS.user_state_path / f"{name}.json"
    if not path.exists():
        return {}
    try:
        state = dict(json.loads(read_text(path)))
    except (ValueError, TypeError):
        raise UsageError(f"{path} is damaged. Repair or delete it.") from None
    if state.pop("version", None) != STATE_VERSION:
        raise UsageError(f"{path} comes from another release. Upgrade tui-agent, or delete the file.")
    return state


def save_state(name: str, state: dict[str, Any]) -> None:
    path = FOLDERS.user_state_path / f"{name}.json"
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        with os.fdopen(open_private(draft, os.O_WRONLY | os.O_TRUNC), "w") as file:
            json.dump({"version": STATE_VERSION, **state}, file, indent=1)
        draft.replace(path)
    except OSError as error:
        raise AgentError(f"Cannot save {path}: {reason(error)}. {WHERE_TO_WRITE}") from None
