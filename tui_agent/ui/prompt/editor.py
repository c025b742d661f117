"""Edits text in the user's own editor."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App

from tui_agent.base.errors import AgentError
from tui_agent.base.storage import read_text


def edit_outside(app: App[Any], text: str) -> str:
    editor = os.getenv("VISUAL") or os.getenv("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "message.md")
        path.write_text(text, encoding="utf-8")
        with app.suspend():
            exit_code = subprocess.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", path]).returncode
        if exit_code:
            raise AgentError(f"The editor ({editor}) ended with exit code {exit_code}. Check $VISUAL and $EDITOR.")
        return read_text(path).rstrip("\n")
