"""What a small model is told of each step, because it believes that whatever it did has worked. Every call blocks."""

import ast
import builtins
import json
import keyword
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from tui_agent.base.messages import Effects, Result
from tui_agent.base.text import one_line, well_formed
from tui_agent.workspace.files.disk import SMALL, fingerprint, read_small, real
from tui_agent.workspace.files.spelling import decode
from tui_agent.workspace.guidance.glimpses import glimpses, holders_of, open_text
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.project_files import FileDraft

Names = Callable[[], list[str]]  # Of the project's files. They are listed only if they are needed.
MEANS_TO_CHANGE = re.compile(r"\b(sed|perl) -\w*i|\b(rm|mv|rename)\b|-delete")
SUBSTITUTED = re.compile(r"\bs[/|]([^/|\n]+)[/|]")
NAME = re.compile(r"[^\W\d]\w{2,}")
COMPLAINT = re.compile(r"^(\w+): \S", re.MULTILINE)
LIBRARY_FRAME = re.compile(r'^  File "[^"\n]*/lib/python[^\n]*\n(?:    .*\n)*', re.MULTILINE)
HEAD, TAIL = 5, 10  # Lines of a failure.
MOST = 20  # Files.
UNCHANGED = "No file was changed."
NOT_INSTALLED = "That program is not installed. Do without it. Python is python3."


class Stale(NamedTuple):
    name: str = ""
    files: Sequence[str] = ()


def after_command(result: Result, command: str, changed: list[str], names: Names, policy: Policy) -> Result:
    programs = {"bash", *re.findall(r"(?:^|[|;&(])\s*(\w+)", command, re.MULTILINE)}
    if result.status == "ok" and programs.intersection(COMPLAINT.findall(result.text)):  # As in a pipe.
        result = replace(result, text=f"{result.text}\nSo a part of it failed.", status="failed")
    if result.run and result.run.exit_code == 127:
        result = replace(result, text=f"{result.text}\n{NOT_INSTALLED}")
    if result.status == "failed":
        result = replace(result, text=_gist_of_failure(result.text))
    replaced = set(NAME.findall(re.sub(r"\\.", " ", " ".join(SUBSTITUTED.findall(command)))))
    stale = _left_behind(replaced, changed, names, policy)
    return _told(result, changed, stale, bool(MEANS_TO_CHANGE.search(command)), policy)


def after_edit(draft: FileDraft, names: Names, policy: Policy) -> Result:
    old, new = (decode(data[:SMALL]) for data in (draft.before or b"", draft.after))
    is_same = draft.before is not None and re.sub("\n+", "\n", old) == re.sub("\n+", "\n", new)
    changed = [] if is_same else [policy.label(draft.path)]
    result = (
        replace(draft.result, text="You wrote the same as before, so it is still wrong.") if is_same else draft.result
    )
    return _told(result, changed, _left_behind(set(NAME.findall(old)), changed, names, policy), True, policy)


def _gist_of_failure(text: str) -> str:
    """It reads slowly, and blames whatever a library's frames name."""
    lines = LIBRARY_FRAME.sub("", text).splitlines()
    return "\n".join(lines if len(lines) <= HEAD + TAIL else [*lines[:HEAD], "[…]", *lines[-TAIL:]])


def _told(result: Result, changed: list[str], stale: Stale, was_to_change: bool, policy: Policy) -> Result:
    """With the files as they now are, which it would forget."""
    saved, to_mend = glimpses(changed, policy), glimpses(stale.files[:1], policy)
    shown = [file.path for file in saved]
    gone = [name for name in changed if not os.path.lexists(policy.project / name)]
    others = [name for name in changed if name not in shown and name not in gone]
    lines = [result.text]
    lines += [
        f"{verb}: {one_line(' '.join(names), 300)}" for verb, names in (("Removed", gone), ("Changed", others)) if names
    ]
    if saved:
        lines += ["Saved. Now:", *(file.tagged for file in saved)]
    if stale.files:
        lines += [*(file.tagged for file in to_mend), f"{' '.join(stale.files)} still uses the old name {stale.name}."]
    was_in_vain = was_to_change and not changed
    faults = [UNCHANGED] if was_in_vain else list(filter(None, (_syntax_error(name, policy) for name in shown)))
    seen = {
        str(path): fingerprint(data)
        for path in (real(policy.project / file.path) for file in (*saved, *to_mend))
        if len(data := read_small(path)) < SMALL and str(path).isprintable()
    }
    return replace(
        result,
        text=well_formed("\n".join([*lines, *faults])),
        status="failed" if faults and result.status == "ok" else result.status,
        seen=(result.seen or {}) | seen or None,
        effects=Effects(tuple(map(well_formed, changed[:MOST])), tuple(map(well_formed, stale.files)), was_in_vain),
    )


def _left_behind(words: set[str], changed: list[str], names: Names, policy: Policy) -> Stale:
    """It renames something in one file, or the file itself, and forgets the files that use that one."""
    modules = {PurePath(name).stem for name in changed[:MOST]}
    kept = [name for name in changed[:MOST] if os.path.lexists(policy.project / name)]
    lost = words.difference(*(NAME.findall(open_text(policy.project / name, policy)) for name in kept))
    if not kept or not (lost := lost | (modules - {PurePath(name).stem for name in kept})):
        return Stale()
    holders = holders_of(lost | modules, names(), policy)
    users = {name for module in modules for name in holders[module]}.difference(changed)
    found = (Stale(word, sorted(users.intersection(holders[word]))[:MOST]) for word in sorted(lost))
    return next((one for one in found if one.files and not _is_pythons(one.name)), Stale())


def _is_pythons(word: str) -> bool:
    return keyword.iskeyword(word) or hasattr(builtins, word)


def _syntax_error(name: str, policy: Policy) -> str:
    try:
        if name.endswith(".py"):
            ast.parse(open_text(policy.project / name, policy))
        elif name.endswith(".json"):
            json.loads(open_text(policy.project / name, policy))
    except (SyntaxError, ValueError) as error:
        return f"{name} is now broken: {error}. Fix that."
    except (RecursionError, MemoryError):
        pass
    return ""
