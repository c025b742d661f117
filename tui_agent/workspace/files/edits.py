"""Changes text in a file's bytes, and leaves every other byte as it was."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache
from itertools import islice
from typing import NamedTuple

from tui_agent.base.project import FileError
from tui_agent.workspace.files import indentation
from tui_agent.workspace.files.spelling import (
    BOM,
    CONVERT,
    STRAY_BYTE,
    UNKNOWN,
    Speller,
    as_shown,
    decode,
    with_line_ends,
)

Rewriter = Callable[[str, str], str]  # From the text that is replaced, and the usual line end there.

STRAY = "[\udc80-\udcff]"
INSIDE_A_CHARACTER = re.compile(rf"(?<={STRAY})(?=[@-~]|\d{STRAY}\d)|(?<={STRAY}\d{STRAY})\d|(?<={STRAY}\d){STRAY}\d")
SAME_BYTES = (
    "That would change nothing: the file tools keep a file's line ends and BOM. "
    "Change those with a command, such as sed -i 's/\\r$//'."
)
MOST_PLACES = 10  # Whose lines are named.


class Edited(NamedTuple):
    data: bytes
    where: str  # For the model.


def edit(data: bytes, old: str, new: str, everywhere: bool) -> Edited:
    text, old, new = _as_text(data), as_shown(old), as_shown(new)
    shown = as_shown(text)
    is_amiss = old not in shown or ("\n" in old + new and indentation.starts_inside_indentation(shown, old))
    if mended := is_amiss and indentation.mended(shown, old, new):
        old, new = mended
    where = _where(shown, old, new) + (", with the file's own indentation and trailing spaces" if mended else "")
    if (changed := _replaced(text, old, new, everywhere)) == data:
        raise FileError(SAME_BYTES)
    return Edited(changed, f"{where}.{_outdented(shown, old, new)}")


def _replaced(text: str, old: str, new: str, everywhere: bool) -> bytes:
    pattern = re.compile(re.escape(old).replace("\\\n", r"\r?\n").replace(UNKNOWN, "[\ufffd\udc80-\udcff]"))
    if not old or not (first := pattern.search(text)):
        raise FileError(f"`old` is not in the file. {_closest(as_shown(text), old)}")
    if not everywhere and pattern.search(text, first.start() + 1 + first[0].startswith("\r\n")):  # They can overlap.
        raise FileError(_several_places(as_shown(text), old))
    rewritten = _rewriter(text, new)
    if "\r" not in text and not STRAY_BYTE.search(text):  # Every match is the same, so none needs a look.
        return text.replace(old, rewritten(old, "\n")).encode()
    line_end, last_end = -1, text.rfind("\n")

    def replacement(match: re.Match[str]) -> str:
        nonlocal line_end
        _check_whole_characters(text, *match.span())
        if (
            line_end < match.start() and line_end < last_end
        ):  # Searching from every match would be quadratic in a long line.
            line_end = found if (found := text.find("\n", match.start())) >= 0 else last_end
        return rewritten(match[0], _end_at(text, line_end))

    return pattern.sub(replacement, text).encode(errors="surrogateescape")


def rewrite(data: bytes, content: str) -> bytes:
    """New content for a whole file, in the old one's manner unless it brings its own CRLF."""
    text = _as_text(data)
    bom = BOM if text.startswith(BOM) or content.startswith(BOM) else ""
    text, content = text.removeprefix(BOM), content.removeprefix(BOM)
    rewritten = _rewriter(text, content, keeps_line_ends="\r\n" in content)(text, "\n")
    if rewritten == text and as_shown(content) == content != text and not STRAY_BYTE.search(text):
        raise FileError(SAME_BYTES)
    return (bom + rewritten).encode(errors="surrogateescape")


def _as_text(data: bytes) -> str:
    if b"\0" in data[:8192] or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise FileError(f"The file is binary or UTF-16, so it was left alone. Remove it first, {CONVERT}")
    return decode(data)


def _rewriter(whole: str, new: str, keeps_line_ends: bool = False) -> Rewriter:
    speller = Speller(whole) if STRAY_BYTE.search(whole) else None
    if not speller and UNKNOWN in new and UNKNOWN not in whole:
        raise FileError(
            "The new text holds U+FFFD, which stands for bytes that were not UTF-8, so nothing was written. "
            "Copy such text with a command. If that character is meant, write it as an escape."
        )

    @cache
    def rewritten(original: str, usual: str) -> str:
        spelled = speller.respell(original, new) if speller else new
        return spelled if keeps_line_ends else with_line_ends(original, spelled, usual)

    return rewritten


def _check_whole_characters(text: str, *edges: int) -> None:
    """In some encodings, what looks like a letter after a stray byte is the second half of a character."""
    if any(INSIDE_A_CHARACTER.match(text, at) for at in edges):
        raise FileError(
            "The file is not UTF-8, and `old` may start or end inside a character, so it was left alone. "
            f"Quote whole words, {CONVERT}"
        )


def _end_at(text: str, newline: int) -> str:
    return "\r\n" if newline > 0 and text[newline - 1] == "\r" else "\n"


def _lines_of(text: str, old: str) -> list[int]:
    return [text.count("\n", 0, one.start()) + 1 for one in islice(re.finditer(re.escape(old), text), MOST_PLACES)]


def _where(text: str, old: str, new: str) -> str:
    """By the lines' numbers after the edit."""
    growth = new.count("\n") - old.count("\n")
    lines = [line + place * growth for place, line in enumerate(_lines_of(text, old))]
    if len(lines) != 1:
        more = "…" * ((places := text.count(old)) > MOST_PLACES)
        return f"in {places:,} places, at lines {', '.join(map(str, lines))}{more}"
    last = lines[0] + new.count("\n", 0, -1)
    return f"at lines {lines[0]}-{last}" if last > lines[0] else f"at line {last}"


def _outdented(text: str, old: str, new: str) -> str:
    """Shows the result where `new` may have been written as if `old` stood at the margin."""
    at = text.find(old)
    indent, later = text[text.rfind("\n", 0, at) + 1 : at], new.split("\n")[1:2]
    if at < 0 or not indent.isspace() or not later or not later[0].strip() or later[0].startswith(indent):
        return ""
    return f" Check the indentation. It now reads:\n{indent}{new[:600]}"


def _several_places(text: str, old: str) -> str:
    lines = ", ".join(map(str, _lines_of(text, old)))
    return f"`old` matches {max(2, text.count(old))} places (lines {lines}). Add text around it, or set `all` to true."


def _closest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda n: len(wanted[n].strip()))
    words = set(re.findall(r"\w+", wanted[anchor][:500]))
    likely = sorted(range(len(lines)), key=lambda n: -sum(word in lines[n] for word in words))[:30]

    def block(line: int) -> str:
        start = max(0, line - anchor)
        return "\n".join(lines[start : start + min(len(wanted), 40)])[:2000]

    def likeness(line: int) -> float:
        return SequenceMatcher(None, block(line).split(), old[:2000].split()).ratio() + (
            SequenceMatcher(None, lines[line].strip()[:200], wanted[anchor].strip()[:200]).ratio()
        )

    if likeness(best := max(likely, key=likeness)) < 0.5:
        return "Nothing in it is close: read the file again."
    spaces = " It differs only in whitespace, so copy that exactly." * (block(best).split() == old.split())
    return f"{spaces} The closest text, from line {max(0, best - anchor) + 1}, is:\n{block(best)}".lstrip()
