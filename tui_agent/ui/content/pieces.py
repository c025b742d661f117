"""Cuts text into pieces that are small enough to render in a frame, and that render alone.

Only the last pieces change as text streams in, so a reply costs time in proportion to its length.
"""

import re
from collections.abc import Iterator

from tui_agent.base.data import data

MOST_CHARACTERS = 4000
USUAL_LINES, MOST_LINES = 40, 100
LINE = re.compile(rf"[^\n]{{0,{MOST_CHARACTERS}}}(?:\n|\Z)|[^\n]{{1,{MOST_CHARACTERS}}} |[^\n]{{{MOST_CHARACTERS}}}")
FENCE = re.compile(r"( *)(`{3,}(?![^\n]*`)|~{3,})[ \t]*(\S*)")
TABLE_HEAD = re.compile(r"^(?=[^\n]*\|)[^\n]*\n *\|? *:?-[-:| ]*\r?\n", re.MULTILINE)


@data
class Piece:
    text: str
    start: int = 0
    fence: str = ""  # The line that opened the code block that this piece is in.
    table_head: str = ""  # The head of the table that this piece carries on.
    follows_on: bool = False  # It was cut from the one before only for size.

    @property
    def language(self) -> str:
        return match[3] if (match := FENCE.match(self.fence)) else ""

    @property
    def indent(self) -> int:
        first = self.fence or self.text
        return len(first) - len(first.lstrip(" "))

    @property
    def is_closed(self) -> bool:
        *earlier, last = self.text.removesuffix("\n").rsplit("\n", 1)
        return _closes(self.fence, last) and bool(earlier or self.follows_on)

    @property
    def code(self) -> str:
        """What is between the fence lines."""
        code = self.text if self.follows_on else self.text.partition("\n")[2]
        return self.dedent(code[: code.removesuffix("\n").rfind("\n") + 1] if self.is_closed else code)

    def dedent(self, text: str) -> str:
        return re.sub(rf"(?m)^ {{1,{self.indent}}}", "", text) if self.indent else text


class Pieces:
    def __init__(self, is_markdown: bool) -> None:
        self._is_markdown = is_markdown
        self.all = [Piece("")]
        self._tail = ""  # The text from the start of the last two pieces.

    def extend(self, text: str) -> None:
        first = self.all[-2:][0]  # An unfinished line can turn out to belong to the piece before.
        self._tail += text
        self.all[-2:] = list(self._cut(self._tail, first)) or [first]
        self._tail = self._tail[self.all[-2:][0].start - first.start :]

    def _cut(self, text: str, first: Piece) -> Iterator[Piece]:
        at, follows_on = 0, first.follows_on
        fence, table_head = (first.fence, first.table_head) if follows_on else ("", "")
        while at < len(text):
            if self._is_markdown and not follows_on:
                if not (content := re.compile(r"\S").search(text, at)):
                    return
                at = max(at, text.rfind("\n", at, content.start()) + 1, content.start() - 80)
                fence, table_head = opener[0] if (opener := FENCE.match(text, at)) else "", ""
            end, is_full = (
                _end_of_markdown(text, at, fence, follows_on) if self._is_markdown else _end_of_plain(text, at)
            )
            yield Piece(text[at:end], first.start + at, fence, table_head, follows_on)
            if is_full and self._is_markdown and not fence:
                table_head = _open_table(table_head + text[at:end])
            at, follows_on = end, is_full


def _end_of_markdown(text: str, start: int, fence: str, follows_on: bool) -> tuple[int, bool]:
    """Where the piece ends, and whether that is only because it is full."""
    previous, first = "", text[start : start + 80]
    indent = len(first) - len(first.lstrip(" "))
    for count, match in enumerate(LINE.finditer(text, start)):
        line, at = match[0], match.start()
        if previous and not previous.endswith("\n"):
            return at, True
        if fence and (count or follows_on) and _closes(fence, line):
            return match.end(), False
        after_gap = previous.isspace() and bool(line[:1].strip())
        leaves_item = bool(line[:indent].strip())  # It began inside a list item, after that item's code block.
        if count and not fence and (after_gap or leaves_item or FENCE.match(line)):
            return at, False
        # After a gap is seldom inside a string, so highlighting stays right.
        if count >= (USUAL_LINES if after_gap else MOST_LINES) or at - start >= MOST_CHARACTERS:
            return at, True
        previous = line
    return len(text), False


def _end_of_plain(text: str, start: int) -> tuple[int, bool]:
    """The same with no work for each line, as a diff or a paste can have a million."""
    end = min(start + MOST_CHARACTERS, len(text))
    *lines, rest = text[start:end].split("\n", MOST_LINES)
    if end == len(text) and len(lines) < MOST_LINES:
        return end, False
    return (end - len(rest) if lines else text.rfind(" ", start + 1, end) + 1 or end), True


def _closes(fence: str, line: str) -> bool:
    marker = FENCE.match(fence)
    if not marker or marker[2] not in line:
        return False
    return not line.strip().strip(marker[2][0]) and line.index(marker[2]) < len(marker[1]) + 4


def _open_table(text: str) -> str:
    head = TABLE_HEAD.search(text)
    return head[0] if head and "\n\n" not in text[head.end() - 1 :] else ""
