"""Renders one piece of Markdown as lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tui_agent.ui.content.code import highlight
from tui_agent.ui.content.pieces import Piece
from tui_agent.ui.content.table import table_lines
from tui_agent.ui.paging.lines import BLANK, Fragment, Line, styled

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

INLINE_LOOKS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline $primary"}
LITERAL = " "  # A look that changes nothing.
TASK_BOXES = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
CODE_FILL = "on $surface"


@lru_cache(maxsize=128)
def render(piece: Piece, width: int, is_streaming: bool) -> tuple[Line, ...]:
    margin = " " * min(piece.indent, width // 2)
    if piece.fence:
        lines = list(_code(piece.code, piece.language, margin, is_streaming and not piece.is_closed))
        if not piece.follows_on:
            label = [(piece.language, "$muted")]
            lines.insert(0, styled(label, lead=(margin, ""), fill=CODE_FILL, source=piece.fence.strip()))
        if piece.is_closed:
            lines.append(styled([], lead=(margin, ""), fill=CODE_FILL, source=piece.text.split()[-1]))
    else:
        lines = _Blocks(piece.table_head + piece.dedent(piece.text), width, margin).lines
    if lines and not piece.text.endswith("\n"):
        lines[-1] = replace(lines[-1], ending=" " if piece.text.endswith(" ") and not piece.fence else "")
    return tuple(lines or [BLANK])


def _code(code: str, language: str, margin: str, line_by_line: bool = False) -> Iterator[Line]:
    """A block that is still growing is highlighted a line at a time, so that only its last line is redone."""
    if not code:
        return
    code = code.replace("\r\n", "\n").removesuffix("\n")
    if line_by_line:
        yield from (_code_line(text, language, margin) for text in code.split("\n"))
    else:
        for fragments in highlight(code, language):
            yield styled(fragments, lead=(margin, ""), hang=(margin, ""), fill=CODE_FILL)


@lru_cache(maxsize=256)
def _code_line(text: str, language: str, margin: str) -> Line:
    return next(_code(text + "\n", language, margin))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable("reference")  # `[name]: text` would vanish.


class _Blocks:
    """Walks the parser's flat list of tokens, keeping the margin that lists and quotes build up."""

    def __init__(self, text: str, width: int, margin: str) -> None:
        self.lines: list[Line] = []
        self._source = text.replace("\r\n", "\n").replace("\r", "␍").split("\n")
        self._width = width
        self._margins = [margin]
        self._lead: str | None = None  # Stands in for the margin on the first line of a list item.
        self._numbers: list[int | None] = []
        self._look = ""
        tokens = iter(_parser().parse("\n".join(self._source)))
        for token in tokens:
            if token.map and self.lines and self.lines[-1] is not BLANK and not self._source[token.map[0] - 1].strip():
                self.lines.append(BLANK)
            self._take(token, tokens)

    def _take(self, token: "Token", rest: Iterator["Token"]) -> None:
        match token.type:
            case "inline":
                if token.children:
                    self._take_task_box(token.children[0])
                for index, fragments in enumerate(_inline(token.children or [], self._look)):
                    self._add(fragments, min(token.map[0] + index, len(self._source) - 1) if token.map else 0)
            case "heading_open" | "heading_close":
                self._look = "bold $primary" if token.nesting > 0 else ""
            case "bullet_list_open" | "ordered_list_open":
                self._numbers.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
            case "bullet_list_close" | "ordered_list_close":
                self._numbers.pop()
            case "list_item_open":
                self._open_item()
            case "blockquote_open":
                self._margins.append("▎ ")
            case "list_item_close" | "blockquote_close":
                if self._lead is not None:
                    self._add([], None)
                self._margins.pop()
            case "fence" | "code_block":
                self.lines += _code(token.content, token.info.partition(" ")[0], "".join(self._margins))
            case "hr":
                self._add([("─" * (self._width - len("".join(self._margins))), "$faint")], token.map and token.map[0])
            case "table_open":
                self._table(token, rest)

    def _take_task_box(self, first: "Token") -> None:
        if self._lead and self._lead.endswith("• ") and (box := TASK_BOXES.get(first.content[:4])):
            self._lead, first.content = self._lead.replace("•", box), first.content[4:]

    def _open_item(self) -> None:
        number = self._numbers[-1]
        marker = "• " if number is None else f"{number}. "
        self._numbers[-1] = None if number is None else number + 1
        self._lead = (self._lead or "".join(self._margins)) + marker
        self._margins.append(" " * len(marker))

    def _add(self, fragments: list[Fragment], source_line: object) -> None:
        margin = "".join(self._margins)
        lead, self._lead = self._lead or margin, None
        source = self._source[source_line] if isinstance(source_line, int) else None
        line = styled(fragments, lead=(lead, "$muted"), hang=(margin, "$muted"), wraps_at_words=True, source=source)
        self.lines.append(line)

    def _table(self, opening: "Token", rest: Iterator["Token"]) -> None:
        rows: list[list[Line]] = []
        alignments = []
        while (token := next(rest)).type != "table_close":
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "th_open":
                alignments.append(str(token.attrs.get("style", "")).rpartition(":")[2])
            elif token.type == "inline":
                fragments = _inline(token.children or [], "bold" if len(rows) == 1 else "")[0]
                fragments = [(re.sub("<br ?/?>", " ", text), look) for text, look in fragments]
                rows[-1].append(styled(fragments, wraps_at_words=True))
        start, end = opening.map or (0, 0)
        self.lines += table_lines(rows, alignments, self._source[start:end], self._width, "".join(self._margins))


def _inline(tokens: Sequence["Token"], base: str) -> list[list[Fragment]]:
    """A line break in the source stays one, as models expect."""
    lines: list[list[Fragment]] = [[]]
    looks, target = [base], ""
    for token in tokens:
        name, _, edge = token.type.partition("_")
        look = " ".join(looks).strip()
        # __init__.py and 2*3*4 are emphasis in Markdown, but never in what a coding agent writes.
        if edge == "open" and (
            token.markup == "__" or (token.markup == "*" and lines[-1] and lines[-1][-1][0][-1:].isalnum())
        ):
            looks.append(LITERAL)
            lines[-1].append((token.markup, look))
        elif edge == "open":
            looks.append(INLINE_LOOKS.get(name, ""))
            target = str(token.attrs.get("href", target))
        elif edge == "close":
            if looks.pop() == LITERAL:
                lines[-1].append((token.markup, look))
            if name == "link" and token.markup != "autolink":
                lines[-1].append((f" ({target})", "$muted"))
        elif name in ("softbreak", "hardbreak"):
            lines.append([])
        elif name == "image":
            lines[-1].append((f"{token.content} ({token.attrs.get('src')})", "$muted"))
        else:
            lines[-1].append((token.content, f"{look} $secondary" if name == "code" else look))
    return lines
