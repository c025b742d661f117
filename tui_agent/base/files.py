"""Reads the files that people write by hand, and opens those that only they may read."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from tui_agent.base.errors import UsageError, reason
from tui_agent.base.text import byte_size

TEXT_LIMIT = 64_000_000
INCLUSION_OR_CODE = re.compile(r"^ {0,3}(?:(```|~~~)(?s:.*?)^ {0,3}\1|@(?P<name>\S+)[ \t]*$)", re.MULTILINE)
WHERE_TO_WRITE = (
    "Free some space, or set XDG_DATA_HOME, XDG_STATE_HOME and XDG_CACHE_HOME to a folder that you can write to."
)


def read_text(path: Path, opener: Callable[[Path], BinaryIO] = lambda path: path.open("rb")) -> str:
    """With LF line ends and no BOM."""
    try:
        with opener(path) as file:
            data = file.read(TEXT_LIMIT + 1)
        if len(data) > TEXT_LIMIT:
            raise UsageError(f"{path} is over {byte_size(TEXT_LIMIT)}. Shorten it.")
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {reason(error)}.") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_inclusions(text: str, path: Path, text_of: Callable[[Path], str]) -> str:
    """A line that is only `@file`, outside any code block, gives way to what `text_of` has for that file."""

    def replacement(line: re.Match[str]) -> str:
        is_file = line["name"] and os.path.isfile(named := path.parent / os.path.expanduser(line["name"]))
        return text_of(named).strip() if is_file else line[0]

    return INCLUSION_OR_CODE.sub(replacement, text)


def entry_named(folder: Path, name: str) -> Path | None:
    """The file of this name in any letter case."""
    return next(_entries_named(folder, name), None)


def instructions_in(folder: Path) -> Path | None:
    found = _entries_named(folder, "AGENTS.md", "CLAUDE.md")
    return next((path for path in found if os.path.getsize(path) > len("\r\n")), None)


def _entries_named(folder: Path, *names: str) -> Iterator[Path]:
    try:
        entries = os.listdir(folder)
    except (OSError, ValueError):
        return
    for name in names:
        alike = [name] if name in entries else [one for one in entries if len(one) == len(name)]
        yield from filter(os.path.isfile, (folder / one for one in sorted(alike) if one.lower() == name.lower()))


def open_private(path: Path, flags: int) -> int:
    """Opens a file that only the user can read, creating it and its folder if need be."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
