"""What is left for whoever has to find a fault: the debug log, and a crash report."""

import logging
import os
import traceback
from pathlib import Path

from tui_agent.base.errors import UsageError, reason
from tui_agent.base.files import open_private
from tui_agent.base.storage import FOLDERS

log = logging.getLogger("tui_agent")  # Never given headers, URLs or raw error bodies, which can hold a key.


def start_log(path: Path) -> None:
    try:
        file = os.fdopen(open_private(path, os.O_WRONLY | os.O_APPEND), "a", encoding="utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"Cannot write the debug log {path}: {reason(error)}.") from None
    handler = logging.StreamHandler(file)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)


def crash_report(error: BaseException) -> str:
    """Saves the traceback, without the local variables that could hold a key, and says where it is."""
    path, summary = FOLDERS.user_state_path / "crash.txt", f"This is a bug in tui-agent ({type(error).__name__})."
    try:
        with os.fdopen(open_private(path, os.O_WRONLY | os.O_TRUNC), "w", errors="replace") as file:
            traceback.print_exception(error, file=file)
    except OSError:
        return summary
    return f"{summary} The details are in {path}."
