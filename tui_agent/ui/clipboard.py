"""Copies text by every route that may reach the user's clipboard."""

import contextlib
import os
import subprocess
from typing import Any

from textual.app import App

from tui_agent.base.text import byte_size, count

LIMIT = 10_000_000


def copy(app: App[Any], text: str, what: str) -> None:
    if len(text) > LIMIT:
        app.notify(f"Cannot copy over {byte_size(LIMIT)}.", severity="error")
    elif text:
        app.copy_to_clipboard(text)  # OSC 52 crosses SSH, but macOS Terminal ignores it and tmux drops it by default.
        if not app.is_headless:
            app.run_worker(lambda: _copy_with_programs(text), thread=True, exit_on_error=False)
        app.notify(f"Copied {what} ({count(len(text.splitlines()), 'line')})", timeout=2)


def _copy_with_programs(text: str) -> None:
    import pyperclip

    if os.getenv("TMUX"):
        with contextlib.suppress(OSError):
            subprocess.run(["tmux", "load-buffer", "-w", "-"], input=text.encode(), capture_output=True, timeout=5)
    if not os.getenv("SSH_CONNECTION"):
        with contextlib.suppress(pyperclip.PyperclipException):
            pyperclip.copy(text)
