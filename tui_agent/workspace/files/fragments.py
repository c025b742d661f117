"""A small model writes one function, or one line, in place of a whole file. The rest must not be lost."""

import ast
import difflib
import re

from tui_agent.base.project import LONG, FileError

ASKS_FOR_LESS = re.compile(r"(?<!not )(?<!n't )\b(remove|delete|drop|get rid|shorten|rewrite|overwrite)\b", re.I)
COMPARED = 50  # Lines.


def as_whole_file(before: str, written: str, name: str, task: str) -> str:
    """What it meant the file to hold. Where that is unclear, it is told what it left out."""
    if "```" in before and not name.endswith(".md"):
        raise FileError(f"Not written, as a code block cannot hold the ``` in {name}. Change it with sed.")
    old, new = ([line[:200] for line in text.splitlines() if line.strip()] for text in (before, written))
    is_renaming = re.sub(r"\w+", "", before).split() == re.sub(r"\w+", "", written).split()
    is_a_part = len(new) < len(old) * 3 / 4 or (old[1:] and set(old).isdisjoint(new) and not is_renaming)
    if not is_a_part or ASKS_FOR_LESS.search(task):
        return written
    if name.endswith(".py") and (whole := _with_definitions(before, written)):
        return whole
    refusal = f"Not written, as you left out a part of {name}."
    if len(before) > LONG:
        raise FileError(f"{refusal} It is long, so use EDIT or sed.")
    # Shown the whole file, it would copy that and forget its change.
    lost = "\n".join(line for line in old if not difflib.get_close_matches(line, new[:COMPARED], cutoff=0.8))
    raise FileError(f"{refusal} Write it again, and keep these too:\n{lost}")


def _with_definitions(before: str, written: str) -> str | None:
    """Each function takes the place of the one of its name. None if anything else was written."""
    try:
        old, new = ast.parse(before).body, ast.parse(written).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    places = {node.name: node for node in old if isinstance(node, ast.FunctionDef)}
    pairs = [(places[node.name], node) for node in new if isinstance(node, ast.FunctionDef) and node.name in places]
    if not pairs or len({place for place, _ in pairs}) < len(new):
        return None
    lines, given = before.split("\n"), written.split("\n")
    for place, node in sorted(pairs, key=lambda pair: -pair[0].lineno):
        lines[place.lineno - 1 : place.end_lineno] = given[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines)
