"""Finds the programs that the agent runs for itself, outside any sandbox, where no model can have written them.

What is distrusted is so for the whole process, since one agent's commands could plant a program for another.
"""

import os
import shutil
from functools import lru_cache
from pathlib import Path

# Each of these makes a program load code from the paths that it lists.
LOADING_VARIABLES = (
    "PATH",
    "PYTHONPATH",
    "PYTHONHOME",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "DYLD_LIBRARY_PATH",
    "BASH_ENV",
)

_distrusted: set[Path] = set()


def distrust(folder: Path) -> None:
    """For a folder that a model may change. No sandbox runs in one that holds the home folder."""
    if not Path.home().resolve().is_relative_to(folder):
        _distrusted.add(folder)
        _trusted_entries.cache_clear()
        _find.cache_clear()


def is_trusted(path: Path) -> bool:
    """Whether it is there, and neither it nor a link on the way to it is in a distrusted folder."""
    if not path.is_absolute() or not os.path.exists(path):
        return False
    for step in (path, *path.parents):
        place = Path(os.path.realpath(step.parent), step.name)
        if not _distrusted.isdisjoint((place, *place.parents)):
            return False
        if place.is_symlink() and not is_trusted(place.parent / os.readlink(place)):
            return False
    return True


def find(name: str) -> str | None:
    return _find(name, os.getenv("PATH", os.defpath))


def environment() -> dict[str, str]:
    """Ours, without the paths that are distrusted."""
    trusted = {name: _trusted_entries(os.getenv(name, "")) for name in LOADING_VARIABLES}
    rest = {name: value for name, value in os.environ.items() if name not in trusted}
    return rest | {"PATH": os.defpath} | {name: os.pathsep.join(paths) for name, paths in trusted.items() if paths}


@lru_cache(maxsize=32)
def _find(name: str, search_path: str) -> str | None:
    found = (shutil.which(name, path=folder) for folder in _trusted_entries(search_path))
    return next((program for program in found if program and is_trusted(Path(program))), None)


@lru_cache(maxsize=32)
def _trusted_entries(paths: str) -> list[str]:
    return [entry for entry in paths.split(os.pathsep) if is_trusted(Path(entry))]
