"""How a file's bytes are shown to the model, and how what it writes gets back the line ends and bytes of the file.

The model sees LF line ends, no BOM, and U+FFFD for each byte that is not UTF-8. No encoding is ever guessed.
"""

import re
from collections import deque
from collections.abc import Iterable
from functools import cached_property

from tui_agent.base.project import FileError
from tui_agent.workspace.files.alignment import differences

BOM, UNKNOWN = "\ufeff", "\ufffd"
LINES = re.compile(r"[^\n]*\n|[^\n]+")
STRAY_BYTE = re.compile("[\udc80-\udcff]")
# In Shift JIS, GBK and Big5, a character's second byte can look like any of @ to ~, so those count as letters.
_WORD = re.compile(r"[^\x00-?\x7f]+")
_RUN = re.compile(r"[^\x00-\x7f]+")
CONVERT = "or use a command, such as iconv to convert the file and back."
Spellings = dict[str, set[str]]  # By how they are shown.


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def as_shown(text: str) -> str:
    return _masked(text.removeprefix(BOM).replace("\r\n", "\n"))


def with_line_ends(original: str, new: str, usual: str) -> str:
    """A line that stays or moves keeps its end. Any other takes that of the line that it replaces or follows."""
    if not (crlf := original.count("\r\n")) or crlf == original.count("\n"):
        return new.replace("\n", _end_of(original[: original.find("\n") + 1]) or usual)
    before, after = LINES.findall(original), LINES.findall(new)
    changed = differences([as_shown(line) for line in before], [_masked(line) for line in after])
    left: dict[str, deque[str]] = {}
    for line in (line for change in changed for line in before[change.start : change.end]):
        left.setdefault(as_shown(line), deque()).append(_end_of(line))
    ends: list[str] = []
    at = 0
    for change in changed:
        ends += map(_end_of, before[at : change.start])
        for offset, line in enumerate(after[change.new_start : change.new_end]):
            moved, neighbour = left.get(_masked(line)), before[max(0, min(change.start + offset, change.end - 1))]
            ends.append(moved.popleft() if moved else _end_of(neighbour) or usual)
        at = change.end
    ends += map(_end_of, before[at:])
    return "".join(line.replace("\n", end) for line, end in zip(after, ends, strict=True))


class Speller:
    """For a file that is not UTF-8. Text that is not ASCII can be written only where the file shows its bytes."""

    def __init__(self, whole: str) -> None:
        self._whole = whole

    def respell(self, original: str, new: str) -> str:
        old_lines, lines = _foreign_lines(original), _foreign_lines(new)
        if list(map(_masked, old_lines)) == lines:
            spelled = old_lines
        else:
            kept, nearby = set(lines), _by_look(old_lines)
            replaced = _by_look(word for line in old_lines if _masked(line) not in kept for word in _WORD.findall(line))
            spelled = [self._line(line, nearby, replaced) for line in lines]
        in_order = iter(spelled)
        return "\n".join(
            line if line.isascii() else line.replace(line.strip(" \t"), next(in_order)) for line in new.split("\n")
        )

    def _line(self, line: str, nearby: Spellings, replaced: Spellings) -> str:
        if spellings := nearby.get(line) or self._lines.get(line):
            return _only(spellings, line)
        return _WORD.sub(lambda word: word[0] if word[0].isascii() else self._word(word[0], replaced), line)

    def _word(self, word: str, replaced: Spellings) -> str:
        if spellings := replaced.get(word) or self._words.get(word):
            return _only(spellings, word)
        runs = [run for spellings in replaced.values() for one in spellings for run in _RUN.finditer(one)]
        return _RUN.sub(lambda run: _run_among(runs, run), word)

    @cached_property
    def _lines(self) -> Spellings:
        return _by_look(_foreign_lines(self._whole))

    @cached_property
    def _words(self) -> Spellings:
        return _by_look(word for word in set(_WORD.findall(self._whole)) if not word.isascii())


def _run_among(known: list[re.Match[str]], run: re.Match[str]) -> str:
    """For a word whose ASCII has changed. A letter that may be the end of a character must still follow it."""

    def neighbours(one: re.Match[str]) -> tuple[str, str]:
        return one.string[: one.start()][-1:], one.string[one.end() :][:1]

    alike = [one for one in known if _masked(one[0]) == run[0] and neighbours(one)[1] in ("", neighbours(run)[1])]
    if not alike:
        raise FileError(
            f"The file is not UTF-8, so the bytes for {run.string[:40]!r} are not known, and it was left alone. "
            f"Write only ASCII, {CONVERT}"
        )
    return _only(
        {one[0] for one in alike if neighbours(one) == neighbours(run)} or {one[0] for one in alike}, run.string
    )


def _only(spellings: set[str], shown: str) -> str:
    if len(spellings) > 1:
        raise FileError(
            f"The file is not UTF-8, and different bytes in it look like {shown[:40]!r}, so it was left alone. "
            f"Keep such text out of `new` by making a smaller edit, {CONVERT}"
        )
    return next(iter(spellings))


def _foreign_lines(text: str) -> list[str]:
    return [line.removesuffix("\r").strip(" \t") for line in text.split("\n") if not line.isascii()]


def _by_look(texts: Iterable[str]) -> Spellings:
    found: Spellings = {}
    for text in texts:
        found.setdefault(_masked(text), set()).add(text)
    return found


def _masked(text: str) -> str:
    return text if text.isascii() else STRAY_BYTE.sub(UNKNOWN, text)


def _end_of(line: str) -> str:
    return "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""
