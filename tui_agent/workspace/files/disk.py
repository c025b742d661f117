"""Reads and replaces files without surprises: no devices, no half-written state, no link slipped in meanwhile."""

import contextlib
import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def open_regular(path: Path) -> BinaryIO:
    """`path` has had its links resolved."""
    with _parent(path) as folder:
        mode = os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False).st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a device, pipe or socket"
            raise OSError(errno.EINVAL, f"it is {kind}, not a file")
        return os.fdopen(os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Keeps the mode and the owner of the file that was there, unless `mode` is given."""
    draft = f".tui-agent-{os.urandom(4).hex()}.tmp"
    with _parent(path, create=True) as folder:
        try:
            old = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            old = None
        flags, first_mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else mode or 0o666
        try:
            with os.fdopen(os.open(draft, flags, first_mode, dir_fd=folder), "wb") as file:
                file.write(data)
                file.flush()
                if old:
                    with contextlib.suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), mode or stat.S_IMODE(old.st_mode))
                    os.fsync(file.fileno())  # Or a power cut could leave neither the old content nor the new.
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
            raise


@contextlib.contextmanager
def _parent(path: Path, create: bool = False) -> Iterator[int]:
    """Follows no link, so a running job cannot redirect the path between its check and its use."""
    folder = os.open("/", _FOLDER)
    try:
        for name in path.parent.parts[1:]:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            inner = os.open(name, _FOLDER, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)
