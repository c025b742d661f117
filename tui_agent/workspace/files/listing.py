"""Lists a folder's files without git's help, and says which folders no walk enters."""

import os
import time
from pathlib import Path

# Tools fill these, and can fill them again.
CACHES = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".import_linter_cache"))
SKIPPED = CACHES | {".git", "node_modules", ".venv", "venv", ".tox", ".nox", "site-packages"}
MOST_FILES = 300_000
PATIENCE, GLANCE = 3, 0.3  # Seconds.


def walk(project: Path, patience: float) -> list[str]:
    paths: list[str] = []
    deadline = time.monotonic() + patience
    for folder, folders, files in os.walk(project):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in SKIPPED]
        prefix = f"{folder}/"[len(str(project).rstrip("/")) + 1 :]
        paths += [prefix + name for name in files]
        if len(paths) > MOST_FILES or time.monotonic() > deadline:
            break
    return paths
