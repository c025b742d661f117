"""From the terminal's bytes to keys and pastes."""

import os

from hypothesis import given
from hypothesis import strategies as st

from tests.support.terminal import Terminal
from tui_agent.ui.keyboard.terminal import END, START, Pastes

TEXT = st.lists(st.sampled_from(["a", "\r", "\x1b", "\x1b[20", "\x1b[A", "日"]), max_size=8).map("".join)


@given(TEXT, TEXT, TEXT, st.integers(1, 9))
def test_a_paste_comes_whole_and_in_its_place_however_it_is_read(before, pasted, after, size):
    rest, pastes = pasted + END + after, Pastes()
    reads = [before + START, *(rest[at : at + size] for at in range(0, len(rest), size))]
    parts = [part for data in reads for part in pastes.sift(data)]

    assert (
        "".join(part if isinstance(part, str) else f"<{part.text}>" for part in parts) == f"{before}<{pasted}>{after}"
    )


async def test_a_byte_that_is_not_utf_8_is_one_odd_letter(server):
    with Terminal("--url", server.url) as terminal:
        await terminal.shows("mock")
        os.write(terminal.master, b"caf\xe9 ouvert")

        await terminal.shows("caf\ufffd ouvert")
