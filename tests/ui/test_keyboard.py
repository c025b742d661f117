"""From the terminal's bytes to keys and pastes."""

import asyncio
import os
import re
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.events import Key, Paste

from tests.support.server import run
from tests.support.system import until
from tests.support.terminal import Terminal
from tui_agent.ui.keyboard.decoding import END, START, Decoder, Pastes
from tui_agent.ui.keyboard.keys import keystroke
from tui_agent.ui.keyboard.layouts import LATIN, LAYOUTS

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


def decoded(*reads):
    decoder = Decoder()
    return [*(event for text in reads for event in decoder.feed(text)), *decoder.give_up()]


def text_of(events):
    return "".join(
        one.text if isinstance(one, Paste) else one.character
        for one in events
        if isinstance(one, Paste) or (isinstance(one, Key) and one.is_printable)
    )


@pytest.mark.parametrize(
    ("sent", "keys"),
    [
        ("\x1b[1089;5u", "ctrl+c"),
        ("\x1b[1089::99;5u", "ctrl+c"),
        ("\x1b[1081;5u", "ctrl+q"),
        ("\x1b[968;5u", "ctrl+c"),
        ("\x1b[3649::99;5u", "ctrl+c"),  # Thai, which only the terminal knows.
        ("\x1b[106::99;5u", "ctrl+j"),  # Dvorak keeps its own letters.
        ("\x1b[99;69u\x1b[99;133u", "ctrl+c ctrl+c"),  # With Caps Lock, and with Num Lock.
        ("\x1b[99;5:1u\x1b[99;5:3u", "ctrl+c"),
        ("\x1b[27;5;99~\x1b[27;2;13~", "ctrl+c shift+enter"),
        ("\x1b[13;2u\x1b\r\x1b[13;3u\x1b[57414u", "shift+enter alt+enter alt+enter enter"),
        ("\x1b[45:95;6u\x1f", "ctrl+underscore ctrl+underscore"),
        ("\x1b[1;129A\x1bOA\x1b[1;5C\x1b[3$\x1b[[A\x1b[Z", "up up ctrl+right shift+delete f1 shift+tab"),
        ("\x1b\x1b\x03", "escape escape ctrl+c"),
        ("нТ", "y N"),
        ("\x1b[57441;2u\x1b[?62;4c\x1b[12;1R\x1b]11;rgb:00/00/00\x1b\\\x1bP>|kitty\x1b\\\x1b[99999999u", ""),
    ],
)
def test_keys(sent, keys):
    assert [event.key for event in decoded(sent)] == keys.split()


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        ("\x1b[32;;35831:20462:22797:36825:20010:27979:35797u", "请修复这个测试"),
        ("\x1b[0;;" + ":".join(["26085"] * 300) + "u", "日" * 300),
        ("\x1b[1089:1057:99;2u\x1b[97;2;65u\x1b[57400;129u", "СA1"),
        ("привет 👩\u200d💻\u3000می\u200cروم", "привет 👩\u200d💻\u3000می\u200cروم"),
    ],
)
def test_text(sent, text):
    assert text_of(decoded(sent)) == text


def test_every_layout_has_every_key():
    assert {len(layout) for layout in LAYOUTS} == {len(LATIN)}


NUMBERS = st.sampled_from(["", "0", "1", "3", "13", "27", "99", "223", "304", "1089", "55296", "1114112", "9" * 5000])
FIELDS = st.lists(st.lists(NUMBERS, max_size=4).map(":".join), max_size=4).map(";".join)
SEQUENCES = st.builds("\x1b[{}{}{}".format, st.sampled_from(["", "", "<", "?"]), FIELDS, st.sampled_from("u~uAMmRt"))


@given(st.lists(SEQUENCES.filter(lambda one: one != START), max_size=4).map("".join), st.integers(1, 40))
def test_no_sequence_is_typed_out_however_it_is_read(sequences, size):
    sent = sequences + "end"
    text = text_of(decoded(*(sent[at : at + size] for at in range(0, len(sent), size))))

    assert text == text_of(decoded(sent))
    assert re.fullmatch(r"[^\d\[;:\x1b]*end", text)


@given(st.lists(st.one_of(st.text(max_size=3), st.sampled_from(["\x1b", *"[O]P;:u~<M1\x07\\", "\x1b["])), max_size=30))
def test_typing_goes_on_after_any_noise(reads):
    decoder = Decoder()
    for event in [event for text in reads for event in decoder.feed(text)] + list(decoder.give_up()):
        assert not isinstance(event, Key) or isinstance(keystroke(event), bytes)

    assert text_of(decoder.feed("ok")) == "ok"


@pytest.mark.parametrize(
    "sent",
    [
        *"a Z:я\r\t\n\x7f\x1b\x00\x03\x1c\x1f",
        "\x1bb",
        "\x1b:",
        "\x1b\r",
        "\x1bOP",
        "\x1b[21~",
        "\x1b[1;5D",
        "\x1b[6;2~",
    ],
)
def test_a_command_gets_a_key_as_the_terminal_sent_it(sent):
    assert b"".join(map(keystroke, decoded(sent))) == sent.encode()


async def test_a_russian_keyboard_approves_and_quits(server, project):
    server.script(run("touch x"))
    with Terminal("--url", server.url, "go") as terminal:
        await terminal.shows("Run this command")
        await asyncio.sleep(0.4)
        terminal.type("н")
        await until((project / "x").exists)
        terminal.type("\x1b[1081::113;5u")

        assert await terminal.exit_code() == 0
        assert re.findall(rb"\x1b\[>(\d+)u", terminal.raw) == [b"5"]


async def test_keys_and_pastes_arrive_while_the_terminal_is_unfocused(server):
    server.pages["/v1/models"] = {"data": [{"id": "first"}, {"id": "second"}]}
    with Terminal("--url", server.url) as terminal:
        await until(lambda: b"?1004h" in terminal.raw)
        terminal.type("\x1b[O")
        await terminal.shows("second")
        terminal.type("sec\r")
        await terminal.shows("Using second")
        terminal.type("\x1b[O")
        terminal.paste("dropped here")

        await terminal.shows("dropped here")


async def test_ctrl_z_suspends_and_fg_returns_to_the_draft(server):
    shell = ("-c", "import os; os.execvp('bash', ['bash', '--norc', '-i'])")
    with Terminal(program=shell, PS1="ready> ") as terminal:
        terminal.type(f"sh -c '{shlex.quote(sys.executable)} -m tui_agent --url {server.url}; true'\r")
        await terminal.shows("mock")
        terminal.type("my draft\x1a")
        await until(lambda: b"Stopped" in terminal.raw)
        del terminal.raw[:]
        terminal.type("fg\r")
        await until(lambda: b"my draft" in terminal.raw)
        terminal.type(" goes on\r")
        await until(lambda: server.requests)
        terminal.type("\x11")
        await until(lambda: b"Resume with" in terminal.raw)

    assert server.last.texts("user") == ["my draft goes on"]


async def test_ctrl_z_does_nothing_where_no_shell_could_bring_it_back(server):
    with Terminal("--url", server.url) as terminal:
        await terminal.shows("mock")
        terminal.type("my draft\x1a")
        await until(lambda: terminal.raw.count(b"?2004h") == 2)
        terminal.type(" goes on")

        await terminal.shows("my draft goes on")
