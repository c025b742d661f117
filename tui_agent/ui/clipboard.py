"""Copies text by every route that may reach the user's clipboard."""

import contextlib
import os
import subprocess
from typing import Any

from textual.app import App

from tui_agent.base import programs
from tui_agent.base.text import byte_size, count

LIMIT = 10_000_000
COPIERS = {  # Each with the variable that says it has something to talk to.
    ("tmux", "load-buffer", "-w", "-"): "TMUX",
    ("pbcopy",): "",
    ("wl-copy",): "WAYLAND_DISPLAY",
    ("xclip", "-selection", "clipboard"): "DISPLAY",
    ("xsel", "--clipboard", "--input"): "DISPLAY",
    ("clip.exe",): "WSL_DISTRO_NAME",
}


def copy(app: App[Any], text: str, what: str) -> None:
    if len(text) > LIMIT:
        app.notify(f"Cannot copy over {byte_size(LIMIT)}.", severity="error")
    elif text:
        app.copy_to_clipboard(text)  # OSC 52 crosses SSH, but macOS Terminal ignores it and tmux drops it by default.
        if not app.is_headless:
            app.run_worker(lambda: _copy_with_programs(text), thread=True, exit_on_error=False)
        app.notify(f"Copied {what} ({count(len(text.splitlines()), 'line')})", timeout=2)


def _copy_with_programs(text: str) -> None:
    is_here = not os.getenv("SSH_CONNECTION")
    for (name, *arguments), variable in COPIERS.items():
        if (name == "tmux" or is_here) and (not variable or os.getenv(variable)) and (program := programs.find(name)):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                quiet = subprocess.DEVNULL  # Some stay behind to serve the text, and would hold a pipe open.
                environment = programs.environment()
                subprocess.run(
                    [program, *arguments], input=text.encode(), stdout=quiet, stderr=quiet, env=environment, timeout=5
                )
