"""Keeps the agent from running code of its own that a model could change, as when it is installed in the project."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

_set_aside: Counter[str] = Counter()  # Entries of the import path, and how many workspaces keep each off it.


@cache
def folders() -> list[Path]:
    """Those that hold Python, its libraries and this package."""
    places = (
        sys.prefix,
        sys.base_prefix,
        os.path.dirname(os.path.realpath(sys.executable)),
        str(Path(__file__).parents[1]),
    )
    libraries = (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    found = {
        Path(os.path.realpath(place))
        for place in (*places, *libraries)
        if os.path.isabs(place) and os.path.exists(place)
    }
    return [folder for folder in found if found.isdisjoint(folder.parents)]


def stop_importing_from(is_writable: Callable[[Path], bool]) -> Callable[[], None]:
    """`python -m` and scripts put their folder on the import path, where a `yaml.py` would stand in for ours.

    Returns the function that puts the entries back.
    """
    entries = {entry for entry in (*sys.path, *+_set_aside) if is_writable(Path(os.path.realpath(entry), "module.py"))}
    sys.path[:] = [entry for entry in sys.path if entry not in entries]
    _set_aside.update(entries)

    def put_back() -> None:
        _set_aside.subtract(entries)
        sys.path.extend(entry for entry in entries if not _set_aside[entry])

    return put_back
