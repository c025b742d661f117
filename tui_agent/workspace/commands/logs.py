"""The folder of command logs, and the caps that keep it from filling the disk."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

COMMAND_CAP = 2_000_000_000
TOTAL_CAP = 8_000_000_000
PRUNE_EVERY = 250_000_000  # Bytes of new output.


def prune(root: Path, in_use: Collection[Path]) -> bool:
    """Deletes the oldest logs of any session until all fit the cap. False if those in use are too large alone."""
    files: list[tuple[os.stat_result, Path]] = []
    for path in root.glob("*/*"):
        with contextlib.suppress(OSError):  # Another instance may be pruning too.
            files.append((path.stat(), path))
    total = sum(status.st_size for status, _ in files)
    for status, path in sorted(files, key=lambda file: file[0].st_mtime):
        if total <= TOTAL_CAP:
            break
        if path.with_suffix(".log") not in in_use:
            path.unlink(missing_ok=True)
            total -= status.st_size
    return total <= TOTAL_CAP
