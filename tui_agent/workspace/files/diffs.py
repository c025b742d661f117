"""Unified diffs, for people to read."""

from tui_agent.workspace.files.alignment import Difference, differences
from tui_agent.workspace.files.spelling import LINES, as_shown, decode

CONTEXT = 3


def unified(path: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for a file that does not exist. Whatever the bytes, all that changes is shown."""
    old, new = LINES.findall(decode(before or b"")), LINES.findall(decode(after or b""))
    parts = [heading(path, before is not None, after is not None)]
    for hunk in hunks_of(old, new):
        first, last = hunk[0], hunk[-1]
        lead, trail = min(CONTEXT, first.start), min(CONTEXT, len(old) - last.end)
        at, new_at = first.start - lead, first.new_start - lead
        parts.append(f"@@ -{at + 1},{last.end + trail - at} +{new_at + 1},{last.new_end + trail - new_at} @@\n")
        for start, end, new_start, new_end in hunk:
            parts += _signed(" ", old[at:start]) + _signed("-", old[start:end]) + _signed("+", new[new_start:new_end])
            at = end
        parts += _signed(" ", old[at : at + trail])
    return as_shown("".join(parts))


def heading(path: str, existed: bool, exists: bool) -> str:
    name = path.replace("\n", "␊")
    return f"--- {name if existed else '/dev/null'}\n+++ {name if exists else '/dev/null'}\n"


def hunks_of(old: list[str], new: list[str]) -> list[list[Difference]]:
    hunks: list[list[Difference]] = []
    for difference in differences(old, new):
        if not hunks or difference.start - hunks[-1][-1].end > 2 * CONTEXT:
            hunks.append([])
        hunks[-1].append(difference)
    return hunks


def _signed(sign: str, lines: list[str]) -> list[str]:
    return [sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n" for line in lines]
