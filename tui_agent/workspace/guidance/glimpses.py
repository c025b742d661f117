"""What a small model is shown unasked, because it would guess at it rather than look. Every call here blocks."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePath

from tui_agent.base.messages import Attachment
from tui_agent.base.project import AND_SO_ON, NOT_SHOWN
from tui_agent.base.text import count, well_formed
from tui_agent.base.tokens import estimate
from tui_agent.workspace.files.disk import SMALL, read_small, real
from tui_agent.workspace.files.spelling import as_shown, decode
from tui_agent.workspace.policy import Policy

WORD = re.compile(r"\w[\w./-]*\w")
COMMON = {"does", "file", "from", "have", "here", "into", "that", "then", "there", "this", "what", "which", "with"}
INSIDE = re.compile(rf"\b(?:in|inside|under|from|of) (?:the )?(?:\./)?({WORD.pattern})")
HANDLES_FILES = re.compile(r"\b(delete|remove|rid of|move|copy|clean|clear|tidy|extension)\b", re.IGNORECASE)
MOST_FILES, MOST_LISTED = 4, 12
WHOLE, ROOM = 300, 500  # Tokens of a file that is shown whole, and of all that are shown.
FIRST_LINES, SEARCHED, MOST_KINDS = 3, 2000, 3
PATIENCE = 0.3


def bearing_on(message: str, names: list[str], policy: Policy) -> tuple[Attachment, ...]:
    """The files or the folder that it names, or else the files that hold its rarest words."""
    words = set(WORD.findall(message[:4000]))
    if named := [name for name in names if name in words or name.rpartition("/")[2] in words]:
        return _with_secrets_named(named + _used_by_tests(named, names, policy), policy)
    if HANDLES_FILES.search(message[:4000]) and (folder := _folder_named(message[:4000], names)):
        return (_listing(folder, names),)
    words = {word for word in words if len(word) > 3 and word.lower() not in COMMON}
    stems = {form for word in words for form in (word.lower(), word.lower().removesuffix("s"))}
    votes = Counter(name for name in names if PurePath(name).stem.lower() in stems)
    found = holders_of(words | stems, names, policy).values()
    votes.update(name for holders in found if len(holders) <= MOST_FILES for name in holders)
    if not votes and len(names) <= MOST_FILES and "?" in message:
        return glimpses(names, policy)
    likeliest = [name for name, _ in votes.most_common() if name.endswith(".env") or not _is_secret(name, policy)]
    return _with_secrets_named(likeliest, policy)


def _used_by_tests(named: list[str], names: list[str], policy: Policy) -> list[str]:
    """A test that is named alone fails because of some other file."""
    if len(named) > 1 or "test" not in named[0]:
        return []
    imported = set(re.findall(r"(?:import|from) +(?:\w+\.)*(\w+)", open_text(policy.project / named[0], policy)))
    return [name for name in names if name.endswith(".py") and PurePath(name).stem in imported and name not in named]


def _with_secrets_named(names: list[str], policy: Policy) -> tuple[Attachment, ...]:
    secret = [name for name in names[:MOST_FILES] if _is_secret(name, policy)]
    return (*glimpses(names, policy), *(Attachment(well_formed(name), NOT_SHOWN) for name in secret))


def _is_secret(name: str, policy: Policy) -> bool:
    return policy.is_secret(real(path := policy.project / name), path)


def _folder_named(message: str, names: list[str]) -> str | None:
    folders = {name[: end.start()] for name in names for end in re.finditer("/", name)}
    return next((word for word in INSIDE.findall(message) if word in folders), None)


def _listing(folder: str, names: list[str]) -> Attachment:
    inside = sorted(name for name in names if name.startswith(f"{folder}/"))
    rest = [f"{AND_SO_ON}{count(len(inside), 'file')} in all.]"] if len(inside) > MOST_LISTED else []
    return Attachment(well_formed(f"{folder}/"), well_formed("\n".join([*inside[:MOST_LISTED], *rest])))


def glimpses(names: Sequence[str], policy: Policy) -> tuple[Attachment, ...]:
    files, room = [], ROOM
    for name in names[:MOST_FILES]:
        if text := open_text(policy.project / name, policy):
            if estimate(text) > min(WHOLE, room):
                text = _sample(name, text)
            room -= estimate(text)
            files.append(Attachment(well_formed(name), text.rstrip("\n")))
    return tuple(files)


def _sample(name: str, text: str) -> str:
    """Its first lines, then the first of each other kind, so that a pattern is written for what is really there."""
    lines = [line[:150] for line in text.splitlines()]
    shown = lines[:FIRST_LINES]
    kinds = Counter(map(_kind_of, searched := lines[:SEARCHED]))
    for kind, times in kinds.most_common(MOST_KINDS):
        if times > 1 and kind not in map(_kind_of, shown):
            shown += ["…", next(line for line in searched if _kind_of(line) == kind)]
    total = count(len(lines), "line") if len(text) < SMALL * 0.9 else "many lines"
    return "\n".join([*shown, f"{AND_SO_ON}{total} in all.{_how_to_read(name, lines)}]"])


def _kind_of(line: str) -> str:
    return re.sub(r"\d+", "", line)


def _how_to_read(name: str, lines: list[str]) -> str:
    if name.endswith((".jsonl", ".ndjson")):
        return " Read each line with json.loads."
    for mark in ",\t;|":
        is_table = mark in lines[0] and all(line.count(mark) >= lines[0].count(mark) for line in lines[:10])
        if is_table and not re.search(r"\d|[{(]", lines[0]):
            return f" Read it with csv.DictReader(f, delimiter={mark!r})."
    return ""


def holders_of(words: set[str], names: list[str], policy: Policy) -> dict[str, list[str]]:
    """The files that hold each word, of those that there is time to read."""
    holders: dict[str, list[str]] = {word: [] for word in sorted(words)}
    deadline = time.monotonic() + PATIENCE
    for name in takewhile(lambda _: words and time.monotonic() < deadline, names):
        held = set(re.findall(r"\w+", open_text(policy.project / name, policy)))
        for word in words & (held | set(map(str.lower, held))):
            holders[word].append(name)
    return holders


def open_text(named: Path, policy: Policy) -> str:
    """Nothing of a file that `read` would ask about."""
    is_open = (path := real(named)).is_relative_to(policy.project) and not policy.is_secret(path, named)
    data = read_small(path) if is_open and ".git" not in path.parts else b""
    return "" if b"\0" in data else as_shown(decode(data))
