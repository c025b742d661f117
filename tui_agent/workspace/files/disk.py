"""Reads and replaces files without surprises: no devices, no half-written state, no link slipped in meanwhile."""

import contextlib
import errno
import hashlib
import os
import stat
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tui_agent.base.files import write_all

SMALL = 1_000_000
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def real(path: Path) -> Path:
    """With its links resolved, and spelled as it is on the disk."""
    return as_on_disk(Path(os.path.realpath(path)))


def as_on_disk(path: Path) -> Path:
    """Some disks, as on macOS, find a file under any case of its letters and any form of its accents."""
    spelled = "/"
    for name in path.parts[1:]:
        if not name.isascii() or (name.swapcase() != name and os.path.lexists(spelled + name.swapcase())):
            with contextlib.suppress(OSError):
                if os.path.lexists(spelled + name) and name not in (names := os.listdir(spelled)):
                    name = next((other for other in names if _folded(other) == _folded(name)), name)
        spelled += f"{name}/"
    return Path(spelled)


def open_regular(path: Path) -> BinaryIO:
    """`path` has had its links resolved."""
    with parent_of(path) as folder:
        mode = os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False).st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "a device, pipe or socket"
            raise OSError(errno.EINVAL, f"it is {kind}, not a file")
        return os.fdopen(os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")


def read_small(path: Path) -> bytes:
    """The start of a file, or nothing if it cannot be had."""
    try:
        with open_regular(path) as file:
            return file.read(SMALL)
    except OSError:
        return b""


def replace_file(path: Path, data: bytes, first_mode: int = 0o666) -> None:
    """Keeps the owner, mode and attributes of the file that was there. It is atomic where that can be too."""
    draft = f".tui-agent-{os.urandom(4).hex()}.tmp"
    with parent_of(path, create=True) as folder, contextlib.ExitStack() as cleanup:
        try:
            old = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            cleanup.callback(os.close, old)
        except FileNotFoundError:
            old = None
        try:
            _write_draft(draft, folder, data, old, first_mode)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            # Another user's file, one in a folder that is not ours to change, or one that is mounted into a container.
            if old is None or error.errno not in (errno.EPERM, errno.EACCES, errno.EBUSY, errno.EINVAL):
                raise
            _write_in_place(path.name, folder, data)


@contextlib.contextmanager
def parent_of(path: Path, create: bool = False) -> Iterator[int]:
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


def _write_draft(name: str, folder: int, data: bytes, old: int | None, first_mode: int) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(name, flags, first_mode if old is None else 0o600, dir_fd=folder), "wb") as file:
        file.write(data)
        file.flush()
        if old is not None:
            status = os.fstat(old)
            os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
            if sys.platform == "linux":
                with contextlib.suppress(OSError):  # Not every disk has them.
                    for attribute in os.listxattr(old):
                        os.setxattr(file.fileno(), attribute, os.getxattr(old, attribute))
            os.fsync(file.fileno())  # Or a power cut could leave neither the old content nor the new.


def _write_in_place(name: str, folder: int, data: bytes) -> None:
    """What makes the file longer goes first, so that a full disk leaves the old content whole."""
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_NOFOLLOW, dir_fd=folder), "wb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            write_all(file.fileno(), data[size:])
        except OSError:
            file.truncate(size)
            raise
        file.seek(0)
        write_all(file.fileno(), data[:size])
        file.truncate(len(data))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def label_in(folder: Path, path: Path) -> str:
    """From the folder down if it is in there, or else whole."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
