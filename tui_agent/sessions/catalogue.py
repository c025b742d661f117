"""Lists, searches, titles and deletes the sessions in a folder. Every call here blocks."""

import contextlib
import json
import mmap
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tui_agent.base.errors import AgentError, reason
from tui_agent.base.listings import SessionListing
from tui_agent.base.storage import FOLDERS
from tui_agent.base.text import well_formed
from tui_agent.sessions.records import Header, Title, parse_header
from tui_agent.sessions.session import Session

HEADER_REACH = 1 << 18
START_OF_TEXT = re.compile(rb'\{"text":"(?:[^"\\]|\\u....|\\[^u]){0,2000}')
SPEECH = (b'"type":"user"}', b'"type":"reply"}', b'"type":"title"}')


def newest_first(folder: Path) -> Iterator[SessionListing]:
    """Each is titled by its first message. `titled` looks further."""
    stamped = []
    for path in folder.glob("*.jsonl"):
        with contextlib.suppress(OSError):
            stamped.append((path.stat().st_mtime, path))
    for modified, path in sorted(stamped, reverse=True):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError), _mapped(path) as data:
            header = json.loads(data[: data.find(b"\n", 0, HEADER_REACH) + 1])
            title = _first_words(data)
            yield SessionListing(path.stem, modified, str(header["project"]), title, str(header.get("parent") or ""))


def _first_words(data: mmap.mmap) -> str:
    """The line may be megabytes long, with an image in it."""
    end = data.find(SPEECH[0] + b"\n")
    words = end > 0 and START_OF_TEXT.match(data, data.rfind(b"\n", 0, end) + 1)
    return well_formed(_parsed(words[0].decode(errors="ignore") + '"}').get("text", "")) if words else ""


def header_of(folder: Path, name: str) -> Header | None:
    """None where opening the session would start it, or would say what is wrong with it."""
    with contextlib.suppress(OSError, ValueError, AgentError), (path := folder / f"{name}.jsonl").open("rb") as file:
        return parse_header(file.readline(HEADER_REACH), path)
    return None


def titled(folder: Path, listing: SessionListing) -> SessionListing:
    """With the title that the user gave it. A fork that has none is known by its last message."""
    said = _last(folder, listing.name, "title") or (_last_typed(folder, listing.name) if listing.parent else {})
    return replace(listing, title=str(said.get("text") or listing.title))


def latest(folder: Path, project: str, with_one_shots: bool) -> str | None:
    """The name of the session that was last used in this project."""
    names = (one.name for one in newest_first(folder) if one.project == project)
    return next((name for name in names if with_one_shots or not _last(folder, name, "setup").get("is_one_shot")), None)


def mentions(folder: Path, name: str, query: str) -> bool:
    """Whether every word is in the session's name, in its title, or in what the user or the model said."""
    try:
        lines = (folder / f"{name}.jsonl").read_bytes().splitlines()
    except OSError:
        return False
    speech = [line.decode(errors="replace") for line in lines if line.endswith(SPEECH)]
    lowered = [line.lower() for line in speech]

    def is_said(word: str) -> bool:
        """Parsing is slow, so only a line that may match is parsed."""
        written = json.dumps(word, ensure_ascii=False)[1:-1]
        likely = (_parsed(line) for line, low in zip(speech, lowered, strict=True) if written in low)
        return any(
            word in str(one.get("text")).lower() for one in likely if one.get("origin", "typed") in ("typed", "queued")
        )

    return all(word in name.lower() or is_said(word) for word in query.lower().split())


def give_title(folder: Path, name: str, title: str) -> None:
    """It keeps its place in the list."""
    with contextlib.closing(Session(folder, name, "")) as session, _explained(session.path):
        status = session.path.stat()
        session.append(Title(title))
        os.utime(session.path, ns=(status.st_atime_ns, status.st_mtime_ns))


def delete(folder: Path, name: str) -> None:
    """One that another process holds is refused."""
    with contextlib.closing(Session(folder, name, "")) as session, _explained(session.path):
        session.path.unlink()
    others = (header_of(folder, path.stem) for path in folder.glob("*.jsonl"))
    if not any(other and other.id == session.header.id for other in others):  # Forks share their logs.
        shutil.rmtree(FOLDERS.user_state_path / "logs" / session.header.id, ignore_errors=True)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AgentError(f"Cannot change {path}: {reason(error)}.") from None


def _last(folder: Path, name: str, kind: str) -> dict[str, Any]:
    return _last_line_with(folder / f"{name}.jsonl", b'"type":"%b"}\n' % kind.encode())


def _last_typed(folder: Path, name: str) -> dict[str, Any]:
    line = _last_line_with(folder / f"{name}.jsonl", b'"origin":"typed"')
    return line if line.get("type") == "user" else {}


def _last_line_with(path: Path, mark: bytes) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), _mapped(path) as data:
        if (at := data.rfind(mark)) >= 0:
            return _parsed(data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at)])
    return {}


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def _parsed(line: str | bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(line))
    return {}
