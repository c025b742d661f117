"""Plays a full-screen program's log on an emulated terminal. It is imported when the first such program appears."""

import asyncio
import contextlib
import os
import re

from bittty import XTERM, Board

from tui_agent.base.messages import Run
from tui_agent.base.pacing import Pacer
from tui_agent.base.terminal import USUAL_SIZE, Picture, whole_sequences

PIECE = 1024  # Bytes between chances for a key.
LONGEST_REPLAY = 1 << 20  # Of more than this, as in a stored session, only the first frames and the last are played.
# Resizing and printing are not the program's to ask for. Restyling a rectangle, or a vast repeat, can take seconds.
REFUSED = re.compile(rb"\x1b\[[\d;:?]*(?:[ti]|[$*][|rt])|\x1b\[\d{4,}b")


class Emulator:
    def __init__(self, run: Run) -> None:
        assert run.screen
        self.start = self._played = run.screen.start
        self._size = run.size or USUAL_SIZE
        self._board = Board(width=self._size.columns, height=self._size.rows, model=XTERM)
        self._held = b""
        self._one_at_a_time = asyncio.Lock()

    async def catch_up(self, run: Run) -> None:
        """With the log as it is now, whatever is added meanwhile."""
        async with self._one_at_a_time:
            with contextlib.suppress(OSError), open(run.log, "rb") as log:  # It may have been deleted.
                end = (run.screen and run.screen.end) or log.seek(0, os.SEEK_END)
                if (size := run.size or USUAL_SIZE) != self._size:
                    self._size = size
                    self._board.resize(size.columns, size.rows)
                if end - self._played > LONGEST_REPLAY:
                    await self._play(log.fileno(), self._played + LONGEST_REPLAY // 4)
                    self._played, self._held = end - LONGEST_REPLAY // 2, b"\x18"  # Cancels a torn sequence.
                await self._play(log.fileno(), end)

    def picture(self) -> Picture:
        board = self._board
        used = len(board.capture_text().splitlines())
        cursor = (board.cursor.y, min(board.cursor.x, board.width - 1)) if board.modes.cursor_visible else None
        rows = board.capture_pane().split("\n")[: max(used, cursor[0] + 1 if cursor else 0)]
        return Picture(tuple(rows), cursor)

    async def _play(self, log: int, end: int) -> None:
        pacer = Pacer()
        while self._played < end and (data := os.pread(log, min(PIECE, end - self._played), self._played)):
            self._played += len(data)
            whole, self._held = whole_sequences(self._held + data)
            self._board.feed_host_data(REFUSED.sub(b"", whole))
            await pacer.give_way()
