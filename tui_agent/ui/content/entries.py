"""The kinds of text that a transcript is made of."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tui_agent.base.text import count, fully_visible
from tui_agent.ui.content import markdown
from tui_agent.ui.content.code import highlight
from tui_agent.ui.content.pieces import Piece, Pieces
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import BLANK, Fragment, Line, Span, cropped, styled


class Entry(ABC):
    """Its text is cut into pieces only when it is first looked at, so a long session opens at once."""

    noun = "the message"
    is_markdown = False
    is_streaming = False
    stacks = bears = False  # There is no gap above one that stacks, if the one before bears it.
    number: int | None = None  # Of the message that it shows.
    can_fold = False
    is_folded = False
    can_be_chosen = True

    def __init__(self, text: str = "") -> None:
        self._parts = [text]
        self._pieces: Pieces | None = None
        self._uncut: list[str] = []

    @property
    def text(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    @property
    def whole_text(self) -> str:
        """All that it shows once it is unfolded."""
        return self.text

    @property
    def pieces(self) -> list[Piece]:
        if self._pieces is None:
            self._pieces = Pieces(self.is_markdown)
            self._uncut = [self.text]
        if self._uncut:
            self._pieces.extend("".join(self._uncut))
            self._uncut = []
        return self._pieces.all

    def extend(self, text: str) -> None:
        self._parts.append(text)
        self._uncut.append(text)

    def piece_count(self) -> int:
        return 1 if self.is_folded else len(self.pieces)

    def toggle(self) -> None:
        self.is_folded = self.can_fold and not self.is_folded

    def pieces_with(self, needle: Needle) -> list[int]:
        """Unfolds if the needle is inside."""
        if not needle.is_in(self.text):
            return []
        self.is_folded = False
        reach = len(needle.text) - 1
        return [
            i for i, p in enumerate(self.pieces) if needle.is_in(self.text[p.start : p.start + len(p.text) + reach])
        ]

    def count(self, needle: Needle, start: int, end: int | None) -> int:
        """The matches in these of its pieces."""
        is_whole = not start and end is None
        return needle.count_in(self.whole_text if is_whole else "".join(one.text for one in self.pieces[start:end]))

    @abstractmethod
    def lines(self, index: int, width: int) -> Sequence[Line]: ...


class Prose(Entry):
    """What the model says."""

    is_markdown = True

    def lines(self, index: int, width: int) -> Sequence[Line]:
        piece = self.pieces[index]
        lines = markdown.render(piece, width, self.is_streaming and piece is self.pieces[-1])
        return (BLANK, *lines) if index and not piece.follows_on else lines

    def code_blocks(self) -> list[str]:
        blocks: list[str] = []
        for piece in self.pieces:
            if piece.fence:
                blocks.append((blocks.pop() if piece.follows_on else "") + piece.code)
        return [block.removesuffix("\n") for block in blocks]


class Plain(Entry):
    """Text that is shown as it is, behind a sign."""

    def __init__(self, text: str, sign: Fragment, look: str = "", fill: str = "") -> None:
        super().__init__(text)
        self._sign, self._look, self._fill = sign, look, fill

    def lines(self, index: int, width: int) -> Sequence[Line]:
        return plain_lines(
            self.pieces[index], self._sign if index == 0 else ("  ", self._sign[1]), self._look, self._fill
        )


class Said(Plain):
    """What the user says. A long message starts folded."""

    SHOWN_LINES, SHOWN_CHARACTERS = 12, 1500

    def __init__(self, text: str) -> None:
        super().__init__(text, ("❯ ", "bold $primary on $surface"), fill="on $surface")
        self.can_fold = self.is_folded = len(text) > self.SHOWN_CHARACTERS or text.count("\n") > self.SHOWN_LINES

    def lines(self, index: int, width: int) -> Sequence[Line]:
        if not self.is_folded:
            return super().lines(index, width)
        start = "\n".join(self.text[: self.SHOWN_CHARACTERS].split("\n")[: self.SHOWN_LINES])
        rest = caption(f"  … {count(len(self.text) - len(start), 'more character')} (Enter unfolds)")
        return (*plain_lines(Piece(start + "\n"), self._sign, self._look, self._fill), rest)


class Aside(Entry):
    """Dimmed text under a heading that folds it."""

    can_fold = True

    def __init__(self, text: str, heading: str, is_folded: bool) -> None:
        super().__init__(text)
        self._heading, self.is_folded = heading, is_folded

    def lines(self, index: int, width: int) -> Sequence[Line]:
        if self.is_folded:
            return [caption(f"▸ {self._heading}")]
        lines = plain_lines(self.pieces[index], ("  ", ""), "italic $muted", "")
        return lines if index else (caption(f"▾ {self._heading}"), *lines)


class Reasoning(Aside):
    noun = "the reasoning"


class Script(Entry):
    """A command that is up for approval, with nothing hidden, and the parts that no rule covers marked."""

    noun = "the command"

    def __init__(self, text: str, uncovered: Sequence[tuple[int, int]]) -> None:
        super().__init__(fully_visible(text))
        self._uncovered = [(len(fully_visible(text[:a])), len(fully_visible(text[:b]))) for a, b in uncovered[:200]]
        self._lines: dict[int, list[Line]] = {}

    def lines(self, index: int, width: int) -> Sequence[Line]:
        if index not in self._lines:
            piece, self._lines[index] = self.pieces[index], []
            at = piece.start
            for fragments in highlight(piece.text.removesuffix("\n"), "bash"):
                line = styled([(text.replace("\t", "␉"), look) for text, look in fragments], hang=("↪ ", "$muted"))
                marks: list[Span] = [(a - at, b - at, "underline bold $warning") for a, b in self._uncovered]
                lead = ("$ " if at == 0 else "  ", "$muted")
                self._lines[index].append(replace(line, lead=lead, spans=(*line.spans, *marks)))
                at += len(line.text) + 1
        return self._lines[index]


class Footer(Entry):
    """The line that ends a turn."""

    can_be_chosen = False

    def lines(self, index: int, width: int) -> Sequence[Line]:
        return [caption(cropped(f"─ {self.text}", width))]


def notice(text: str) -> Plain:
    return Plain(text, ("· ", "$muted"), "$muted")


def error(text: str) -> Plain:
    return Plain(text, ("✗ ", "bold $error"), "$error")


@lru_cache(maxsize=128)
def caption(text: str) -> Line:
    return styled([(text, "$muted")], is_decoration=True)


@lru_cache(maxsize=128)
def plain_lines(piece: Piece, sign: Fragment, look: str, fill: str) -> tuple[Line, ...]:
    texts = re.split(r"\r?\n", piece.text.removesuffix("\n"))
    lines = [_plain_line(text, ("  ", sign[1]) if i else sign, look, fill) for i, text in enumerate(texts)]
    return tuple(lines if piece.text.endswith("\n") else [*lines[:-1], replace(lines[-1], ending="")])


@lru_cache(maxsize=256)
def _plain_line(text: str, sign: Fragment, look: str, fill: str) -> Line:
    return styled([(text, look)], lead=sign, hang=("  ", sign[1]), fill=fill, wraps_at_words=True)
