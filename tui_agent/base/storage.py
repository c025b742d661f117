"""Where the user's files live, and how small ones are read and written."""

import json
import os
from pathlib import Path
from typing import Any

from platformdirs import PlatformDirs

from tui_agent.base.errors import AgentError, UsageError, reason
from tui_agent.base.text import byte_size

FOLDERS = PlatformDirs("tui-agent")
STATE_VERSION = 1
TEXT_LIMIT = 64_000_000
WHERE_TO_WRITE = (
    "Free some space, or set XDG_DATA_HOME, XDG_STATE_HOME and XDG_CACHE_HOME to a folder that you can write to."
)


def read_text(path: Path) -> str:
    """A file that the user wrote by hand."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(TEXT_LIMIT + 1)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {reason(error)}.") from None
    if len(text) > TEXT_LIMIT:
        raise UsageError(f"{path} is over {byte_size(TEXT_LIMIT)}. Shorten it.")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def entry_named(folder: Path, name: str) -> Path | None:
    """The file of this name in any letter case."""
    try:
        names = sorted(entry for entry in os.listdir(folder) if entry.lower() == name.lower())
    except OSError:
        return None
    return next((folder / one for one in ([name] if name in names else names) if (folder / one).is_file()), None)


def memory_file() -> Path:
    return FOLDERS.user_data_path / "memory.sqlite"


def open_private(path: Path, flags: int) -> int:
    """Opens a file that only the user can read, creating it and its folder if need be."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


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
