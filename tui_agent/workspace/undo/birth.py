"""When a file was made. A move keeps that, and a copy or an unpacked file, however old it looks, does not."""

import ctypes
import os
import stat
import struct
from pathlib import Path

AT_FDCWD, AT_SYMLINK_NOFOLLOW, STATX_BTIME = -100, 0x100, 0x800
STATX_SIZE, BIRTH_OFFSET = 256, 80
_statx = getattr(ctypes.CDLL(None), "statx", None)  # Python's own stat gives it everywhere but on Linux.


def is_only_copy_from_before(path: str | Path, moment: int) -> bool:
    """False where the disk does not say. `moment` is in nanoseconds."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    born_at = _from_statx(path) if _statx else int(getattr(status, "st_birthtime", 0) * 1e9)
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and 0 < born_at < moment


def _from_statx(path: str | Path) -> int:
    facts = ctypes.create_string_buffer(STATX_SIZE)
    if not _statx or _statx(AT_FDCWD, os.fsencode(path), AT_SYMLINK_NOFOLLOW, STATX_BTIME, facts):
        return 0
    (known,), (seconds, rest) = struct.unpack_from("I", facts), struct.unpack_from("qI", facts, BIRTH_OFFSET)
    return int(seconds * 1_000_000_000 + rest) if known & STATX_BTIME else 0
