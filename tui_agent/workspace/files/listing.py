"""Asks the project's own repository about its files, and changes nothing in it."""

import os
import subprocess
from pathlib import Path


def files_known_to_git(project: Path, *options: str) -> list[str]:
    """Empty where there is no repository. It blocks."""
    # A repository's own settings can name a program for git to run as its file monitor.
    git = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--exclude-standard", *options]
    try:
        listing = subprocess.run(git, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return os.fsdecode(listing).split("\0")[:-1]
