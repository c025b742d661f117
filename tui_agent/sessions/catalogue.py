"""Lists and searches the sessions in a folder, without opening them. Every call here blocks."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tui_agent.base.text import well_formed

TITLE_REACH = 1 << 18


@dataclass(frozen=True)
class Listing:
    path: Path
    modified: float
    project: str
    title: str


def newest_first(folder: Path) -> Iterator[Listing]:
    stamped = []
    for path in folder.glob("*.jsonl"):
        with contextlib.suppress(OSError):
            stamped.append((path.stat().st_mtime, path))
    for modified, path in sorted(stamped, reverse=True):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            header, *start = islice(iter(lambda: file.readline(TITLE_REACH), b""), 3)
            said = next((line for line in start if line.endswith(b'"type":"user"}\n')), b'{"text":""}')
            yield Listing(path, modified, str(json.loads(header)["project"]), str(json.loads(said)["text"]))


def latest(folder: Path, project: Path) -> str | None:
    """The name of the session that was last used in this project."""
    return next((one.path.stem for one in newest_first(folder) if one.project == well_formed(str(project))), None)


def mentions(listing: Listing, query: str) -> bool:
    """Whether the session's name or contents hold every word."""
    words = [json.dumps(word, ensure_ascii=False)[1:-1] for word in query.lower().split()]
    try:
        contents = f"{listing.path.stem}\n{listing.path.read_text(encoding='utf-8', errors='replace')}".lower()
    except OSError:
        return False
    return all(word in contents for word in words)
