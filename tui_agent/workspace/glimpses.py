"""What a small model is shown unasked, because it would guess at it rather than look. Every call here blocks."""

import ast
import difflib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tui_agent.base.messages import Attachment, Result
from tui_agent.base.project import FileError
from tui_agent.base.text import count, one_line, well_formed
from tui_agent.base.tokens import estimate
from tui_agent.workspace.files.disk import SMALL, fingerprint, read_small, real
from tui_agent.workspace.files.spelling import as_shown, decode
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.project_files import Draft

WORD = re.compile(r"\w[\w./-]*\w")
CODE_WORD = re.compile(r"\b(?:[A-Za-z]+_\w+|[a-z]+[A-Z]\w*|[A-Z]\w{3,})\b")
COMMON = {"does", "file", "from", "have", "here", "into", "that", "then", "there", "this", "what", "which", "with"}
MOST_FILES = 4
WHOLE, FIRST_LINES, ROOM = 300, 4, 500  # Tokens of a file that is shown whole, lines of another, and tokens of all.
COMPARED = 50  # Lines.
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
    holders = _holders({word for word in words if len(word) > 3 and word.lower() not in COMMON}, names, policy)
    votes = Counter(name for found in holders.values() if len(found) <= MOST_FILES for name in found)
    return glimpses([name for name, _ in votes.most_common()], policy)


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
    old, new = ([line[:200] for line in data.splitlines() if line.strip()] for data in (before, after))
    is_renaming = re.sub(rb"\w+", b"", before).split() == re.sub(rb"\w+", b"", after).split()
    if len(new) < len(old) * 3 / 4 or (old[1:] and set(old).isdisjoint(new) and not is_renaming):
        lost = [line for line in old[:COMPARED] if not difflib.get_close_matches(line, new[:COMPARED], cutoff=0.8)]
        lines = as_shown(decode(b"\n".join(lost)))[:600]
        raise FileError(f"Not written, as you left out a part of {name}. Write it again, and keep these too:\n{lines}")


def after_edit(draft: Draft, names: Callable[[], list[str]], policy: Policy) -> Result:
    """It renames something in one file, and believes that it has done so in all."""
    result = with_changes(draft.result, None, [policy.label(draft.path)] * (draft.before != draft.after), policy)
    old, new = (set(CODE_WORD.findall(decode(data[:SMALL]))) for data in (draft.before or b"", draft.after))
    holders = _holders(old - new, names(), policy) if old - new else {}
    left = [f"{word} is still in {' '.join(found[:10])}" for word, found in holders.items() if found]
    return replace(result, text=well_formed("\n".join([result.text, *left[:3]])))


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
            if estimate(text) > min(WHOLE, room):
                lines = text.splitlines()
                total = count(len(lines), "line") if len(text) < SMALL * 0.9 else "many lines"
                text = "\n".join([*(line[:150] for line in lines[:FIRST_LINES]), f"[…and so on: {total} in all]"])
            room -= estimate(text)
            files.append(Attachment(well_formed(name), text.rstrip("\n")))
    return tuple(files)


def _holders(words: set[str], names: list[str], policy: Policy) -> dict[str, list[str]]:
    """The files that hold each word, of those that there is time to read."""
    holders: dict[str, list[str]] = {word: [] for word in sorted(words)}
    deadline = time.monotonic() + PATIENCE
    for name in takewhile(lambda _: words and time.monotonic() < deadline, names):
        held = set(re.findall(r"\w+", _text_of(policy.project / name, policy)))
        for word in words & (held | set(map(str.lower, held))):
            holders[word].append(name)
    return holders


def _text_of(named: Path, policy: Policy) -> str:
    """Nothing of a file that `read` would ask about."""
    is_open = (path := real(named)).is_relative_to(policy.project) and not policy.is_secret(path, named)
    data = read_small(path) if is_open and ".git" not in path.parts else b""
    return "" if b"\0" in data else as_shown(decode(data))
