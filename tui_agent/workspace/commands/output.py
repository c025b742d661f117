"""A command's output on disk, read by byte offset so that its size never matters.

`N.log` holds every byte. Once a command redraws (a progress bar, a spinner), `N.drawn` holds the output as it looks
afterwards, and that is what the screen and the model are shown.
"""

import os
import shutil
from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path

from tui_agent.base.storage import open_private, write_all
from tui_agent.workspace.commands.redraw import Cursor

ROWS, COLUMNS = 40, 120  # Of every command's terminal, so that the model gets the same output on any screen.
BLOCK = 1 << 16
REDRAW_REACH = 1 << 14  # How far back from the end a redraw can change the output.


class Output:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.path = drawn if (drawn := log.with_suffix(".drawn")).exists() else log
        self.size = self.path.stat().st_size if self.path.exists() else 0
        self._newlines_before_block = [0]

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
        self.on_change: Callable[[], object] | None = None
        self._drawn_file: int | None = None
        self._cursor = Cursor()

    def append(self, raw: bytes) -> None:
        write_all(self._log_file, raw)
        self.received += len(raw)
        data = self._cursor.complete(raw)
        if self._cursor.only_appends(data):
            self._put(self.size, data)
        else:
            self._redraw(data)
        while not self.is_indexed:
            self.index_block()
        if self.on_change:
            self.on_change()

    def close(self) -> None:
        os.close(self._log_file)
        if self._drawn_file is not None:
            os.close(self._drawn_file)

    def _redraw(self, data: bytes) -> None:
        if self._drawn_file is None:
            drawn = self.log.with_suffix(".drawn")
            self._drawn_file = open_private(drawn, os.O_WRONLY | os.O_APPEND)
            self.path = shutil.copyfile(self.log, drawn)
        start = max(self.size - REDRAW_REACH, (len(self._newlines_before_block) - 1) * BLOCK)
        self._put(start, self._cursor.play(self.read(start, self.size), data))

    def _put(self, offset: int, data: bytes) -> None:
        if self._drawn_file is not None:
            os.ftruncate(self._drawn_file, offset)
            write_all(self._drawn_file, data)
        self.size = offset + len(data)
