"""Unified diffs, for people to read."""

from tui_agent.workspace.files.edits import LINES, as_shown, changed_lines, decode

CONTEXT = 3


def unified(path: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for a file that does not exist."""
    name = path.replace("\n", "␊")
    parts = [f"--- {'/dev/null' if before is None else name}\n+++ {'/dev/null' if after is None else name}\n"]
    if b"\0" in (before or b"") or b"\0" in (after or b""):
        return f"{parts[0]}\\ Binary content\n"
    old, new = LINES.findall(decode(before or b"")), LINES.findall(decode(after or b""))
    hunks: list[list[tuple[int, int, int, int]]] = []
    for change in changed_lines(old, new):
        if not hunks or change[0] - hunks[-1][-1][1] > 2 * CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    for hunk in hunks:
        lead, trail = min(CONTEXT, hunk[0][0]), min(CONTEXT, len(old) - hunk[-1][1])
        at, new_at = hunk[0][0] - lead, hunk[0][2] - lead
        parts.append(f"@@ -{at + 1},{hunk[-1][1] + trail - at} +{new_at + 1},{hunk[-1][3] + trail - new_at} @@\n")
        for start, end, new_start, new_end in hunk:
            parts += _signed(" ", old[at:start]) + _signed("-", old[start:end]) + _signed("+", new[new_start:new_end])
            at = end
        parts += _signed(" ", old[at : at + trail])
    return as_shown("".join(parts))


def _signed(sign: str, lines: list[str]) -> list[str]:
    return [sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n" for line in lines]
