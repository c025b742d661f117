"""Tells a full-screen program's drawing from lines of output. The drawing stays in the log, for an emulator elsewhere.

A screen begins at a switch to the alternate one, and ends at the switch back. Some programs, such as top, only send the
cursor home. Their screen lasts until the output scrolls, and what came since the cursor last went home is then lines.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from tui_agent.base.terminal import ALTERNATE_SCREEN, PASTE_END, PASTE_START, PRIVATE_MODES, Screen

MARK = re.compile(PRIVATE_MODES + rb"|\x1b\[(?:[01]?;[01]?|[01]?)H")
CLEARS_BEFORE, CLEARS_AFTER = (b"\x1b[2J", b"\x1b[3J"), (b"\x1b[2J", b"\x1b[J", b"\x1b[0J")
LARGEST_FRAME = 1 << 20
APPLICATION_ARROWS, BRACKETED_PASTE = b"1", b"2004"
ARROW = re.compile(rb"\x1b\[([A-DHF])")


class ScreenWatch:
    def __init__(self, reads_keys: Callable[[], bool]) -> None:
        self._reads_keys = reads_keys
        self.screen: Screen | None = None  # The latest.
        self._is_alternate = False
        self._modes: set[bytes] = set()
        self._since_home = bytearray()

    @property
    def is_drawing(self) -> bool:
        return bool(self.screen and self.screen.end is None)

    def may_draw(self, data: bytes) -> bool:
        if self.is_drawing or b"\x1b" not in data:
            return self.is_drawing
        return any(not mark[1] or _is_a_switch(mark) for mark in MARK.finditer(data))

    def lines_in(self, data: bytes, offset: int, rows: int) -> bytes:
        """`offset` is where the data is in the log. It holds no torn sequence."""
        lines, at = [], 0
        for mark in MARK.finditer(data) if b"\x1b" in data else ():
            lines.append(self._take(data[at : mark.start()], rows))
            was_drawing, at = self.is_drawing, mark.end()
            self._follow(mark, offset + mark.start())
            lines += [] if was_drawing or self.is_drawing else [mark[0]]
        lines.append(self._take(data[at:], rows))
        self.note_keys()
        return b"".join(lines)

    def note_keys(self, is_waiting: bool = False) -> None:
        """A program may ask for keys some time after it first draws."""
        if self.screen and self.is_drawing:
            takes_keys = self._reads_keys() or (self._is_alternate and (is_waiting or self.screen.takes_keys))
            self.screen = replace(self.screen, takes_keys=takes_keys)

    def as_asked_for(self, keys: bytes) -> bytes:
        """Arrows and pastes have two forms, and a program knows only the one that it has chosen."""
        if BRACKETED_PASTE not in self._modes:
            keys = keys.replace(PASTE_START, b"").replace(PASTE_END, b"")
        return ARROW.sub(rb"\033O\1", keys) if APPLICATION_ARROWS in self._modes else keys

    def _follow(self, mark: re.Match[bytes], offset: int) -> None:
        if not mark[1]:
            self._since_home.clear()
            if not self.is_drawing and (self._reads_keys() or not _only_clears(mark)):
                self.screen = Screen(offset)
            return
        is_on, chosen = mark[2] == b"h", {APPLICATION_ARROWS, BRACKETED_PASTE}.intersection(mark[1].split(b";"))
        self._modes = self._modes | chosen if is_on else self._modes - chosen
        if _is_a_switch(mark) and is_on != self._is_alternate:
            self._is_alternate = is_on
            self._since_home.clear()
            self.screen = Screen(offset) if is_on or not self.screen else Screen(self.screen.start, offset)

    def _take(self, data: bytes, rows: int) -> bytes:
        if not self.is_drawing:
            return data
        if self._is_alternate and self._reads_keys():  # A pager scrolls too.
            return b""
        self._since_home += data
        if self._since_home.count(b"\n") <= rows and len(self._since_home) < LARGEST_FRAME:
            return b""
        self.screen, self._is_alternate = None, False
        lines, self._since_home = bytes(self._since_home), bytearray()
        return lines


def _is_a_switch(mark: re.Match[bytes]) -> bool:
    return any(mode in ALTERNATE_SCREEN for mode in mark[1].split(b";"))


def _only_clears(home: re.Match[bytes]) -> bool:
    """What a script printed before it ran `clear` is still its output."""
    return home.string.endswith(CLEARS_BEFORE, 0, home.start()) or home.string.startswith(CLEARS_AFTER, home.end())
