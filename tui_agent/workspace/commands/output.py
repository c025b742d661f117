"""A command's output on disk, read by byte offset so that its size never matters.

`N.log` holds every byte. Once a command redraws (a progress bar, a spinner), `N.drawn` holds the output as it looks
afterwards, less what a full-screen program drew, and that is what the screen is shown. Where the model is sent to read
output that has colours or other escapes, `N.txt` holds it without them.
"""

import os
import shutil
from bisect import bisect_left
from pathlib import Path

from tui_agent.base.files import open_private, write_all
from tui_agent.base.pacing import Pacer
from tui_agent.base.text import without_escapes
from tui_agent.workspace.commands.redraw import Cursor

BLOCK = 1 << 16
REDRAW_REACH = 1 << 14  # How far back from the end a redraw can change the output.


class Output:
    def __init__(self, log: Path) -> None:
        self.log = self.path = log
        self.size = 0
        self._newlines_before_block = [0]
        self.refresh()

    def refresh(self) -> None:
        """Takes in what has been written since."""
        if self.log.suffix == ".log" and (drawn := self.log.with_suffix(".drawn")).exists():
            self.path = drawn
        self.size = self.path.stat().st_size if self.path.exists() else 0

    def read(self, start: int, end: int) -> bytes:
        """Gives nothing once the log has been deleted."""
        try:
            with self.path.open("rb", buffering=0) as file:
                return os.pread(file.fileno(), max(0, min(end, self.size) - start), start)
        except OSError:
            return b""

    @property
    def is_indexed(self) -> bool:
        return len(self._newlines_before_block) * BLOCK > self.size - REDRAW_REACH

    def index_block(self) -> None:
        start = (len(self._newlines_before_block) - 1) * BLOCK
        self._newlines_before_block.append(self._newlines_before_block[-1] + self.read(start, start + BLOCK).count(10))

    def line_at(self, offset: int) -> int:
        """The number, from 1, of the line that holds this byte."""
        while not self.is_indexed and len(self._newlines_before_block) <= offset // BLOCK:
            self.index_block()
        block = min(offset // BLOCK, len(self._newlines_before_block) - 1)
        return self._newlines_before_block[block] + self.read(block * BLOCK, offset).count(10) + 1

    @property
    def line_count(self) -> int:
        return self.line_at(self.size - 1) if self.size else 0

    def start_of_line(self, number: int) -> int:
        newlines = max(0, min(number, self.line_count) - 1)
        block = max(0, bisect_left(self._newlines_before_block, newlines) - 1)
        data = self.read(block * BLOCK, (block + 2) * BLOCK)
        rest = data.split(b"\n", newlines - self._newlines_before_block[block])[-1]
        return block * BLOCK + len(data) - len(rest)


class LiveOutput(Output):
    """Output that is still being written."""

    def __init__(self, log: Path) -> None:
        self._log_file = open_private(log, os.O_WRONLY | os.O_APPEND | os.O_EXCL)
        super().__init__(log)
        self.received = 0
        self._has_controls = False
        self._plain: Output | None = None
        self._settled = self._settled_plain = 0  # How much is in `_plain` for good, and how long it is there.
        self._drawn_file: int | None = None
        self._cursor = Cursor()

    def append(self, raw: bytes, lines: bytes) -> None:
        """`lines` is the part of it that is not a screen's."""
        if lines != raw:
            self._part_from_log()
        write_all(self._log_file, raw)
        self.received += len(raw)
        self._has_controls = self._has_controls or b"\x1b" in raw or b"\r" in raw or b"\x08" in raw
        data = self._cursor.complete(lines)
        if self._cursor.only_appends(data):
            self._put(self.size, data)
        else:
            self._redraw(data)
        while not self.is_indexed:
            self.index_block()

    async def plain(self) -> Output:
        """The same lines with no escapes. Only what has come since the last call is converted."""
        try:
            return await self._without_escapes() if self._has_controls else self
        except OSError:  # The disk is full.
            return self

    async def _without_escapes(self) -> Output:
        path, pacer = self.log.with_suffix(".txt"), Pacer()
        with os.fdopen(open_private(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.truncate(self._settled_plain)
            at, size = self._settled, self.size
            while at < size and (block := self.read(at, min(at + 4 * BLOCK, size))):
                if at + len(block) < size:
                    block = block[: block.rfind(b"\n") + 1 or len(block)]
                at, written = at + len(block), file.write(without_escapes(block).encode())
                if at <= size - REDRAW_REACH:
                    self._settled, self._settled_plain = at, self._settled_plain + written
                await pacer.give_way()
        self._plain = self._plain or Output(path)
        self._plain.refresh()
        return self._plain

    def close(self) -> None:
        os.close(self._log_file)
        if self._drawn_file is not None:
            os.close(self._drawn_file)

    def _part_from_log(self) -> None:
        if self._drawn_file is None:
            drawn = self.log.with_suffix(".drawn")
            self._drawn_file = open_private(drawn, os.O_WRONLY | os.O_APPEND)
            self.path = shutil.copyfile(self.log, drawn)

    def _redraw(self, data: bytes) -> None:
        self._part_from_log()
        start = max(self.size - REDRAW_REACH, (len(self._newlines_before_block) - 1) * BLOCK)
        self._put(start, self._cursor.play(self.read(start, self.size), data))

    def _put(self, offset: int, data: bytes) -> None:
        if self._drawn_file is not None:
            os.ftruncate(self._drawn_file, offset)
            write_all(self._drawn_file, data)
        self.size = offset + len(data)
