"""What a tool call shows: text, diffs, and the end of a command's output."""

import os
import re
from pathlib import Path

from tui_agent.acp.updates import image_block, text_block
from tui_agent.base.messages import Json, Result, Run
from tui_agent.base.text import fenced, without_escapes
from tui_agent.workspace.commands.output import Output

TAIL = 8000  # Bytes. Each update replaces the last, so all of this is sent every time.
GAP = "⋯\n"  # Between hunks.
HEADING = re.compile(r"--- (.+)\n\+\+\+ (.+)\n")
HUNK = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@\n")
LINE = re.compile(r"([ +-])(.*)\n(\\ No newline at end of file\n)?")


def prose(markdown: str) -> Json:
    return {"type": "content", "content": text_block(markdown)}


def verbatim(text: str, language: str = "") -> Json:
    return prose(fenced(text, language))


def of_result(result: Result, folder: str) -> Json:
    """Fields of a tool call, as are those that the next two return."""
    if result.diff:
        return of_diff(result.diff, folder)
    if result.image:
        return {"content": [{"type": "content", "content": image_block(result.image)}]}
    return {"content": [verbatim(result.text)]}


def of_output(run: Run) -> Json:
    output = Output(Path(run.log))
    tail = output.read(max(0, output.size - TAIL), output.size)
    if output.size > TAIL:
        tail = f"[All of it is in {run.log}]\n".encode(errors="replace") + (tail.partition(b"\n")[2] or tail)
    return {"content": [verbatim(without_escapes(tail))] if tail else []}


def of_diff(diff: str, folder: str) -> Json:
    """Each file's hunks make one old and one new text, as an editor may show only one pair for a file.

    What is not all hunks is shown as it is.
    """
    content: list[Json] = []
    locations: list[Json] = []
    at = 0
    while heading := HEADING.match(diff, at):
        is_new, at = heading[1] == "/dev/null", heading.end()
        path, first = os.path.join(folder, heading[2] if is_new else heading[1]), HUNK.match(diff, at)
        olds, news = [], []
        while hunk := HUNK.match(diff, at):
            old, new, at = _sides(diff, hunk)
            olds.append(old)
            news.append(new)
        old, new = GAP.join(olds), GAP.join(news)
        content.append({"type": "diff", "path": path, "oldText": None if is_new else old, "newText": new})
        locations.append({"path": path, "line": int(first[2]) if first else 1})
    if at < len(diff):
        return {"content": [verbatim(diff, "diff")]}
    return {"content": content, "locations": locations}


def _sides(diff: str, hunk: re.Match[str]) -> tuple[str, str, int]:
    """The old text, the new, and where the hunk ends. Only its counts tell a removed line from the next heading."""
    old: list[str] = []
    new: list[str] = []
    at, counts = hunk.end(), (int(hunk[1]), int(hunk[3]))
    while (len(old), len(new)) != counts and (line := LINE.match(diff, at)):
        text, at = line[2] if line[3] else f"{line[2]}\n", line.end()
        if line[1] != "+":
            old.append(text)
        if line[1] != "-":
            new.append(text)
    return "".join(old), "".join(new), at
