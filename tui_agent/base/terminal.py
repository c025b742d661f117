"""What both ends of a command's terminal know: the workspace, which runs it, and whoever shows it."""

import re

from tui_agent.base.data import data

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
ALTERNATE_SCREEN = (b"47", b"1047", b"1049")
PRIVATE_MODES = rb"\x1b\[\?([\d;]{1,60})([hl])"
# The questions that the workspace answers: where the cursor is, and the terminal's state, kind, version and size.
QUESTION = re.compile(rb"\x1b\[(\??6n|5n|>?0?c|18t)")
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]{0,62}|\][01;?]{0,4}\x1b?)?\Z")


@data
class Size:
    columns: int
    rows: int


USUAL_SIZE = Size(120, 40)  # Of the model's commands, so that it gets the same output on any screen.


@data
class Screen:
    """The stretch of a command's log in which a full-screen program draws, in bytes."""

    start: int
    end: int | None = None  # Where it gave the terminal back.
    takes_keys: bool = False


@data
class Picture:
    """A screen at one moment."""

    rows: tuple[str, ...] = ()  # With colour codes and no other escapes. Blank ones at the bottom are left out.
    cursor: tuple[int, int] | None = None  # Its row and column from 0, unless it is hidden.


def whole_sequences(data: bytes) -> tuple[bytes, bytes]:
    """Splits off the start of an escape sequence that the data ends in."""
    unfinished = _UNFINISHED.search(data, max(0, len(data) - 64))
    return (data[: unfinished.start()], unfinished[0]) if unfinished else (data, b"")
