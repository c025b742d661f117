"""Where undo puts whatever it removes or overwrites, as plain files. Every call here blocks."""

import contextlib
import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tui_agent.workspace.files.disk import parent_of
from tui_agent.workspace.undo.store import DAY, KEPT_DAYS

OUTSIDE = "outside the project"


class Aside:
    def __init__(self, root: Path, project: Path) -> None:
        self._root, self._project = root, project
        self.folder: Path | None = None  # Made when it is first needed.

    def take(self, path: Path, name: str) -> None:
        move(path, self._place_for(name))

    def copy(self, path: Path, name: str) -> None:
        shutil.copy2(path, self._place_for(name), follow_symlinks=False)

    def earlier(self, name: str) -> Iterator[Path]:
        """Where earlier undos may have put this, the latest first."""
        for folder in sorted(self._root.glob("*"), reverse=True):
            if os.path.lexists(path := folder / _inside(name)):
                yield path

    def _place_for(self, name: str) -> Path:
        if not self.folder:
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            prefix = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._project.name}-"
            self.folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self._root))
        place, parts = self.folder, _inside(name).parts
        for depth, part in enumerate(parts, 1):  # A file and a folder may both have had a name.
            place.mkdir(exist_ok=True)
            place, is_last = place / part, depth == len(parts)
            while os.path.lexists(place) and (is_last or place.is_symlink() or not place.is_dir()):
                place = place.with_name(f"{place.name}~")
        return place


def move(source: Path, target: Path) -> None:
    """Within one disk, it follows no link that a running job may have slipped into either path."""
    with parent_of(source) as here, parent_of(target) as there:
        try:
            os.rename(source.name, target.name, src_dir_fd=here, dst_dir_fd=there)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            shutil.move(source, target)


def delete_old(root: Path) -> None:
    for folder in root.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * DAY:
                shutil.rmtree(folder)


def _inside(name: str) -> Path:
    return Path(OUTSIDE + name if os.path.isabs(name) else name)
