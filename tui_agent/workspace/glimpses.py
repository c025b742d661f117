"""What a small model is shown unasked, because it would guess at it rather than look. Every call here blocks."""

import ast
import json
import os
import re
import time
from collections import Counter
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tui_agent.base.messages import Attachment, Result
from tui_agent.base.project import FileError
from tui_agent.base.text import count, one_line, well_formed
from tui_agent.workspace.files.disk import SMALL, fingerprint, read_small, real
from tui_agent.workspace.files.spelling import as_shown, decode
from tui_agent.workspace.policy import Policy

WORD = re.compile(r"\w[\w./-]*\w")
COMMON = {"does", "file", "from", "have", "here", "into", "that", "then", "there", "this", "what", "which", "with"}
MOST_FILES = 4
WHOLE, FIRST_LINES, ROOM = 1200, 4, 2000  # Characters of a file that is shown whole, lines of another, and of all.
PATIENCE = 0.3
MEANS_TO_CHANGE = re.compile(r"\b(sed|perl) -\w*i|\b(rm|mv|rename)\b|-delete")
UNCHANGED = "No file was changed."
NOT_INSTALLED = "That program is not installed. Do without it. Python is python3."
NO_KEYBOARD = "It was stopped, because it waits for a keyboard and you have none. To change a file, write it."


def bearing_on(message: str, names: list[str], policy: Policy) -> tuple[Attachment, ...]:
    """The files that it names, or else those that hold its rarest words."""
    words = set(WORD.findall(message[:4000]))
    if named := [name for name in names if name in words or name.rpartition("/")[2] in words]:
        return glimpses(named, policy)
    return glimpses(_holding({word.lower() for word in words if len(word) > 3} - COMMON, names, policy), policy)


def with_changes(result: Result, command: str | None, changed: list[str], policy: Policy) -> Result:
    """It would believe a `sed` that changed nothing, and forget what a file now holds. An edit has no command."""
    shown = {file.path: f'<file path="{file.path}">\n{file.text}\n</file>' for file in glimpses(changed, policy)}
    gone = [name for name in changed if not os.path.lexists(policy.project / name)]
    others = [name for name in changed if name not in shown and name not in gone]
    lines = [
        f"{verb}: {one_line(' '.join(names), 300)}" for verb, names in (("Removed", gone), ("Changed", others)) if names
    ]
    lines += ["Saved. Now:", *shown.values()] * bool(shown)
    faults = [UNCHANGED] * bool(not changed and (command is None or MEANS_TO_CHANGE.search(command)))
    faults += filter(None, (_syntax_error(name, policy) for name in shown))
    result = replace(result, status="failed") if faults and result.status == "ok" else result
    lines += [NOT_INSTALLED] * bool(result.run and result.run.exit_code == 127)
    lines += faults
    paths = (real(policy.project / name) for name in shown)
    seen = {
        str(path): fingerprint(data)
        for path in paths
        if len(data := read_small(path)) < SMALL and str(path).isprintable()
    }
    return replace(result, text=well_formed("\n".join([result.text, *lines])), seen=(result.seen or {}) | seen or None)


def check_nothing_is_forgotten(before: bytes, after: bytes, name: str) -> None:
    """It writes one function, or one line, in place of a whole file."""
    if b"```" in before:
        raise FileError(f"Not written, as a code block cannot hold the ``` in {name}. Change it with sed.")
    old, new = ([line for line in data.splitlines() if line.strip()] for data in (before, after))
    if len(new) < len(old) * 3 / 4:
        lost = as_shown(decode(b"\n".join(line for line in old if line not in new)))[:600]
        raise FileError(
            f"Not written, as {name} would lose these lines:\n{lost}\nWrite all of the file, with your change in it."
        )


def _syntax_error(name: str, policy: Policy) -> str:
    try:
        if name.endswith(".py"):
            ast.parse(_text_of(policy.project / name, policy))
        elif name.endswith(".json"):
            json.loads(_text_of(policy.project / name, policy))
    except (SyntaxError, ValueError) as error:
        return f"{name} is now broken: {error}. Fix that."
    except (RecursionError, MemoryError):
        pass
    return ""


def glimpses(names: list[str], policy: Policy) -> tuple[Attachment, ...]:
    files, room = [], ROOM
    for name in names[:MOST_FILES]:
        if text := _text_of(policy.project / name, policy):
            if len(text) > min(WHOLE, room):
                lines = text.splitlines()
                total = count(len(lines), "line") if len(text) < SMALL * 0.9 else "many lines"
                text = "\n".join([*(line[:150] for line in lines[:FIRST_LINES]), f"[…and so on: {total} in all]"])
            room -= len(text)
            files.append(Attachment(well_formed(name), text.rstrip("\n")))
    return tuple(files)


def _holding(words: set[str], names: list[str], policy: Policy) -> list[str]:
    """Best first. A word that is in too many files to show says nothing."""
    holders: dict[str, list[str]] = {word: [] for word in words}
    deadline = time.monotonic() + PATIENCE
    for name in takewhile(lambda _: words and time.monotonic() < deadline, names):
        for word in words.intersection(re.findall(r"\w+", _text_of(policy.project / name, policy).lower())):
            holders[word].append(name)
    rare = [found for _, found in sorted(holders.items()) if len(found) <= MOST_FILES]
    return [name for name, _ in Counter(name for found in rare for name in found).most_common()]


def _text_of(named: Path, policy: Policy) -> str:
    """Nothing of a file that `read` would ask about."""
    is_open = (path := real(named)).is_relative_to(policy.project) and not policy.is_secret(path, named)
    data = read_small(path) if is_open and ".git" not in path.parts else b""
    return "" if b"\0" in data else as_shown(decode(data))
