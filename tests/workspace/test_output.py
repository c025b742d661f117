import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.system import write
from tui_agent.base.text import without_escapes
from tui_agent.workspace.commands.output import LiveOutput, Output


def written(*chunks):
    with tempfile.TemporaryDirectory() as folder:
        live = LiveOutput(Path(folder, "1.log"))
        for chunk in chunks:
            live.append(chunk, chunk)
        live.close()
        assert live.log.read_bytes() == b"".join(chunks)
        return without_escapes(live.read(0, live.size))


@pytest.mark.parametrize(
    ("raw", "drawn"),
    [
        (b"a\r\nb\r\r\n", "a\nb\n"),
        (b"downloading 99%\rdone\n", "done\n"),
        (b"ann=10\r;\nbob=20\r;\n", "ann=10␍;\nbob=20␍;\n"),
        (b"10%\r20%\r30%\n", "30%\n"),
        (b"100%\r\x1b[0m\nnext", "100%\nnext"),
        (b"building\r\x1b[Kwarning\nbuilding\r\x1b[K", "warning\n"),
        (b"one\x1b[2K\x1b[1Gtwo", "two"),
        (b"wait |\b/\bx\b!", "wait !"),
        (b"head\na 1%\nb 1%\n\x1b[2Aa 9%\nb 9%\n", "head\na 9%\nb 9%\n"),
        (b"a 1%\nb 1%\n\x1b[2A\x1b[2K\ra 9%\r\x1b[2Bend", "a 9%\nb 1%\nend"),
        (b">>> 1+22\b\b522\b\b", ">>> 1+522"),
        (b">>> 1+22\b\b\x1b[1@5\x1b[1P", ">>> 1+52"),
        (b"a\x1b[5Gb\x1b[2Cc", "a   b  c"),
        (b"kept\n\x1b[2J\x1b[Hnew", "kept\nnew"),
        (b"\x1b[99999Atop\x1b[99999D", "top"),
    ],
)
def test_redraws_leave_their_last_state(raw, drawn):
    assert written(raw) == drawn
    assert written(*(bytes([byte]) for byte in raw)) == drawn


TOKENS = [
    b"ab",
    b"\n",
    b"\r",
    b"\r\n",
    b"\b",
    b"\x1b[A",
    b"\x1b[B",
    b"\x1b[K",
    b"\x1b[2K",
    b"\x1b[J",
    b"\x1b[31m",
    b"\x1b",
]


@given(st.lists(st.sampled_from(TOKENS) | st.binary(max_size=3), max_size=30))
def test_any_output_gives_text_with_no_controls(chunks):
    assert not set(written(*chunks)) & set("\x1b\r\b\0\x07")


def test_lines_are_found_across_blocks(tmp_path):
    lines = [b"x" * (n * 7919 % 300 if n % 500 else 150_000) + b"\n" for n in range(1, 2001)]
    (tmp_path / "1.log").write_bytes(b"".join(lines))
    output = Output(tmp_path / "1.log")

    assert output.line_count == 2000
    for number in (1, 2, 499, 500, 501, 1234, 2000):
        assert output.start_of_line(number) == sum(map(len, lines[: number - 1]))
        assert output.line_at(output.start_of_line(number)) == number


async def test_with_no_room_for_the_clean_copy_the_model_still_gets_its_output(use, make_agent):
    await use("true", agent=(agent := await make_agent()))
    Path(agent.messages[2].run.log).with_name("2.txt").symlink_to("/dev/full")

    assert (await use("printf '\\033[31m'; seq 50000", agent=agent))[0].endswith("50000")


async def test_a_long_build_is_cut_short_and_its_error_is_kept(use, make_agent):
    compiling = "seq -f 'CC generated/module_%.0f.c' 4000"
    agent = await make_agent(context_window=200_000)
    (shown,) = await use(f"{compiling}; echo 'main.c:5: error: no member'; {compiling}; exit 2", agent=agent)

    assert ("\n4001: main.c:5: error: no member\n" in shown, len(shown) < 8000) == (True, True)


@pytest.mark.parametrize(("window", "is_whole"), [(200_000, True), (32_000, False)])
async def test_a_diff_comes_whole_or_names_the_files_that_are_left_out(use, make_agent, project, window, is_whole):
    words = random.Random(0)
    for name in range(20):
        lines = ("".join(words.choices(["parse ", "the ", "cache ", "value "], k=12)) for _ in range(70))
        write(project / f"new/{name:02}", "\n".join(lines))
    (shown,) = await use("mkdir old; git diff --no-index old new", agent=await make_agent(context_window=window))

    assert (shown.count("diff --git"), "omitted" not in shown) == (20, is_whole)
