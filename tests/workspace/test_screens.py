"""Telling a screen from lines, and playing it."""

import asyncio
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tui_agent.base.messages import Run
from tui_agent.base.terminal import Screen, whole_sequences
from tui_agent.base.text import without_escapes
from tui_agent.tools import emulator
from tui_agent.tools.emulator import Emulator
from tui_agent.workspace.commands.screens import ScreenWatch

TEXT = st.lists(st.sampled_from([b"a", b"\n", b"\x1b[31m", "日".encode()]), max_size=9).map(b"".join)
NUMBERS = st.lists(st.sampled_from(["", "0", "1", "3", "5", "8", "38", "999", "99999999999"]), max_size=4).map(";".join)
CSI = st.builds(
    "\x1b[{}{}{}{}".format,
    st.sampled_from(["", "", "?", ">"]),
    NUMBERS,
    st.sampled_from(["", "", "$", " ", "*", "'"]),
    st.characters(min_codepoint=0x40, max_codepoint=0x7E),
)
NOISE = st.one_of(CSI.map(str.encode), st.binary(max_size=4), st.binary(max_size=2).map(b"\x1b".__add__), TEXT)


def played(data):
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "1.log")).write_bytes(data)
        terminal = Emulator(run := Run(1, "", str(log), screen=Screen(0)))
        asyncio.run(terminal.catch_up(run))
    return terminal.picture()


@given(TEXT, TEXT, TEXT, st.integers(1, 12))
def test_the_lines_around_a_screen_are_kept_however_it_is_read(before, drawn, after, size):
    data = before + b"\x1b[?1049h\x1b[H" + drawn + b"\x1b[?1049l" + after
    watch, lines, torn, offset = ScreenWatch(lambda: True), b"", b"", 0
    for at in range(0, len(data), size):
        whole, torn = whole_sequences(torn + data[at : at + size])
        lines += watch.lines_in(whole, offset, rows=2)
        offset += len(whole)

    assert (lines, watch.screen) == (before + after, Screen(len(before), len(data) - len(after) - 8))


@settings(max_examples=80)
@given(st.lists(NOISE, max_size=40).map(b"".join))
def test_no_output_breaks_the_emulator_or_grows_its_screen(data):
    picture = played(data)

    assert len(picture.rows) <= 40
    assert all(len(without_escapes(row.encode())) <= 132 + len(data) for row in picture.rows)


def test_of_a_long_recording_the_frame_and_the_end_are_played(monkeypatch):
    monkeypatch.setattr(emulator, "LONGEST_REPLAY", 2000)
    picture = played(b"\x1b[2;1Htitle" + b"".join(b"\x1b[H%d" % n for n in range(500_000)))

    assert [row.strip() for row in picture.rows] == ["499999", "title"]
