"""A command's output as a document. A piece is one line, or a slice of a very long one, and its key is its offset."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.style import Style

from tui_agent.base.terminal import USUAL_SIZE
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import Fragment, Line, styled
from tui_agent.workspace.commands.output import BLOCK, Output

# A line is also cut at each multiple of SLICE that has no newline in the SLICE bytes before it. That rule gives
# the same pieces whichever way they are reached.
SLICE = 2048
COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
# What a terminal would act on without showing it. Other escapes, such as a write to the clipboard, appear as text.
UNSHOWN = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\](?:8|9;4|133);[^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[(][B0]|\x1b[78=>]")
FILLER = re.compile(r"([-=_*─━ ])\1{11,}")


class Log:
    def __init__(self, output: Output, columns: int = USUAL_SIZE.columns) -> None:
        self.output, self._columns = output, columns

    def first(self) -> int:
        return 0

    def last(self) -> int:
        return self.piece_at(self.output.size - 1)

    def after(self, key: int) -> int | None:
        end = key + len(self._piece(key))
        return end if key < end < self.output.size else None

    def before(self, key: int) -> int | None:
        return self.piece_at(min(key, self.output.size) - 1) if key > 0 else None

    def lines(self, key: int, width: int) -> Sequence[Line]:
        earlier = self.output.read(max(0, key - 2 * SLICE), key)
        return [_line(self._piece(key), _colours_in_force(earlier), width, self._columns)]

    def fraction(self, key: int) -> float:
        return min(1, key / max(1, self.output.size))

    def at_fraction(self, fraction: float) -> int:
        return self.piece_at(int(fraction * (self.output.size - 1)))

    def find(self, needle: Needle, start: int, backwards: bool) -> Iterator[int | None]:
        """Skims a block at a time, and looks at pieces only in a block that has a match."""
        block = start // BLOCK
        while 0 <= block * BLOCK < self.output.size:
            at = block * BLOCK
            if needle.is_in(_searchable(self.output.read(at, at + BLOCK + 2 * SLICE))):
                keys = [key for key in self._pieces_with(needle, at) if key == start or (key < start) == backwards]
                yield from reversed(keys) if backwards else keys
            yield None
            block += -1 if backwards else 1

    def count(self, needle: Needle, start: int, end: int | None) -> Iterator[int]:
        end = self.output.size if end is None else end
        while start < end and (block := self.output.read(start, min(start + BLOCK, end))):
            block = block[: block.rfind(b"\n") + 1 or len(block)]
            start += len(block)
            yield needle.count_in(_searchable(block))

    def piece_at(self, offset: int) -> int:
        base = max(0, offset // SLICE * SLICE - 2 * SLICE)
        data = self.output.read(base, offset + 4)
        start = data.rfind(b"\n", 0, max(0, offset - base)) + 1
        cuts = range((offset - base) // SLICE * SLICE, start + SLICE - 1, -SLICE)
        return base + next((cut for at in cuts if (cut := _character_start(data, at)) <= offset - base), start)

    def starts_line(self, key: int) -> bool:
        return key == 0 or self.output.read(key - 1, key) == b"\n"

    def _piece(self, key: int) -> bytes:
        data = self.output.read(key, key + 2 * SLICE + 4)
        return data[: self._length(data, key)]

    def _length(self, data: bytes, key: int) -> int:
        line = data.find(b"\n") + 1 or len(data)
        if line <= SLICE - 4:
            return line
        slices = (key + SLICE - 1) // SLICE + 1 if self.starts_line(key) else key // SLICE + 1
        return min(line, _character_start(data, slices * SLICE - key))

    def _pieces_with(self, needle: Needle, block_start: int) -> Iterator[int]:
        key = self.piece_at(block_start)
        data, base = self.output.read(key, block_start + BLOCK + 4 * SLICE), key
        reach = len(needle.text.encode()) - 1
        while key < block_start + BLOCK and (rest := data[key - base : key - base + 2 * SLICE + 4]):
            length = self._length(rest, key)
            overhang = 0 if rest[length - 1] == 10 else reach
            if key >= block_start and needle.is_in(_searchable(data[key - base : key - base + length + overhang])):
                yield key
            key += length


def _character_start(data: bytes, at: int) -> int:
    """Moves a cut past the rest of a UTF-8 character."""
    return at + len(rest := data[at : at + 3]) - len(rest.lstrip(bytes(range(0x80, 0xC0))))


def _searchable(data: bytes) -> str:
    text = data.decode(errors="replace")
    return UNSHOWN.sub("", text) if b"\x1b" in data else text


def _colours_in_force(earlier: bytes) -> str:
    if b"\x1b" not in earlier:
        return ""
    since_reset = earlier[max(earlier.rfind(b"\x1b[0m"), earlier.rfind(b"\x1b[m"), 0) :]
    return "".join(COLOUR.findall(since_reset.decode(errors="replace"))[-8:])


def coloured(text: str) -> Iterator[Fragment]:
    style = Style.null()
    for index, part in enumerate(COLOUR.split(text)):
        if index % 2:
            style = _restyled(style, part)
        else:
            yield UNSHOWN.sub("", part), style


@lru_cache(maxsize=1024)
def _restyled(style: Style, code: str) -> Style:
    decoder = AnsiDecoder()
    decoder.style = style
    decoder.decode_line(code)
    return decoder.style


@lru_cache(maxsize=512)
def _line(data: bytes, colours: str, width: int, columns: int) -> Line:
    fragments = list(coloured(colours + data.decode(errors="replace").rstrip("\r\n")))
    plain = "".join(text for text, _ in fragments)
    if width < len(plain) and len(plain) in (columns - 1, columns):
        fragments = _squeezed(fragments, len(plain) - width)
    return styled(fragments, tab=8, wraps_at_words=True, ending="\n" if data.endswith(b"\n") else "", source=plain)


def _squeezed(fragments: list[Fragment], excess: int) -> list[Fragment]:
    """A rule that was drawn across the command's terminal is drawn across the pane instead."""
    runs = [len(run[0]) for text, _ in fragments for run in FILLER.finditer(text)]
    if not runs or min(runs) <= (cut := -(-excess // len(runs))):
        return fragments
    return [(FILLER.sub(lambda run: run[0][cut:], text), look) for text, look in fragments]
