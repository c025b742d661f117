"""Invariants of the rendering, on generated text."""

import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from tui_agent.ui.content import log, pieces
from tui_agent.ui.content.code import language_of
from tui_agent.ui.content.diff import Diff
from tui_agent.ui.content.entries import Prose
from tui_agent.ui.content.entry_list import EntryList
from tui_agent.ui.paging.document import Needle
from tui_agent.ui.paging.lines import styled, wrap
from tui_agent.ui.paging.viewport import Viewport
from tui_agent.workspace.commands.output import Output
from tui_agent.workspace.files.diffs import unified

BITS = [
    "\n",
    "\n\n",
    "```",
    "```py\n",
    "~~~\n",
    "  ",
    "- ",
    "1. ",
    "> ",
    "# ",
    "| a | b |\n",
    "|---|--:|\n",
    "word ",
    "**",
]
BITS += ["日本", "🎉", "\t", "\r", "\x1b[2J", "&#27;", "[x](y)", "`", "---\n", "<b>"]
MARKDOWN = st.lists(st.sampled_from(BITS), max_size=40)


def rows_of(text, width=40):
    view = Viewport(EntryList(Prose(text)))
    view.width = width
    return [row.prefix[0] + row.line.text[row.start : row.end] for _, row in view.walk(view.start)]


def test_markdown_is_laid_out():
    text = (
        "# Title\n\n1. one two three four five\n   - inner\n2. next\n\n| a | b |\n|---|--:|\n| 日本 | 100 |\n\n> said"
    )

    assert [row.rstrip() for row in rows_of(text, 20)] == [
        "Title",
        "",
        "1. one two three",
        "   four five",
        "   • inner",
        "2. next",
        "",
        "a    │   b",
        "─────┼────",
        "日本 │ 100",
        "",
        "▎ said",
    ]


def test_a_huge_fence_table_or_paragraph_comes_in_small_pieces_and_loses_nothing():
    code = "\n".join(f"x = {n}" for n in range(5000))
    table = "| n |\n|---|\n" + "".join(f"| {n} |\n" for n in range(5000))

    for text in (f"```python\n{code}\n```", table, " ".join(map(str, range(5000)))):
        assert max(len(piece.text) for piece in Prose(text).pieces) <= 2 * pieces.MOST_CHARACTERS
        assert [word for word in " ".join(rows_of(text)).split() if word.isdigit()] == list(map(str, range(5000)))
    assert Prose(f"```python\n{code}\n```").code_blocks() == [code]


@given(MARKDOWN)
def test_streaming_gives_the_same_pieces_as_the_whole(bits):
    with mock.patch.multiple(pieces, USUAL_LINES=3, MOST_LINES=5):
        streamed = pieces.Pieces(is_markdown=True)
        for character in "".join(bits):
            streamed.extend(character)

        assert streamed.all == Prose("".join(bits)).pieces


@given(MARKDOWN)
def test_plain_pieces_join_up_and_do_not_depend_on_streaming(bits):
    with mock.patch.multiple(pieces, MOST_LINES=3, MOST_CHARACTERS=12):
        streamed, whole = pieces.Pieces(is_markdown=False), pieces.Pieces(is_markdown=False)
        whole.extend("".join(bits))
        for character in "".join(bits):
            streamed.extend(character)

        assert streamed.all == whole.all
        assert "".join(piece.text for piece in whole.all) == "".join(bits)


@given(*[st.lists(st.sampled_from(["a\n", "-- a\n", "++ b\n", "@@ x\n", "long " * 20 + "\n"]), max_size=25)] * 2)
def test_a_diff_reads_the_same_however_it_is_cut_and_from_either_end(old, new):
    text = "".join(unified(name, "".join(old).encode(), "".join(new).encode()) for name in "fg")

    def read(order):
        diff = Diff(text, names_files=True)
        found = {index: diff.lines(index, 80) for index in order(range(diff.piece_count()))}
        lines = [line for index in sorted(found) for line in found[index]]
        return [line.lead[0] for line in lines if line.lead[0][:4].strip()], "".join(line.text for line in lines)

    expected = read(sorted)
    with mock.patch.multiple(pieces, MOST_LINES=2, MOST_CHARACTERS=30):
        assert read(sorted) == read(reversed) == expected


@given(MARKDOWN)
def test_any_markdown_renders_with_no_control_characters(bits):
    assert all(row.isprintable() for row in rows_of("".join(bits)))


@given(st.text("ab 日🎉é\u0301", max_size=60), st.integers(2, 12), st.booleans())
def test_wrapping_keeps_every_character_and_every_column(text, width, at_words):
    rows = [text[row.start : row.end] for row in wrap(styled([(text, "")], wraps_at_words=at_words), width)]

    assert "".join(rows) == text
    assert all(cell_len(row.rstrip(" ")) <= width for row in rows)


@given(
    st.lists(st.sampled_from([b"\n", b"x", "日".encode() * 5, b"y" * 23, b"\xff", b"\x80" * 9, b"needle"]), max_size=30)
)
def test_a_log_has_the_same_pieces_forwards_backwards_and_by_search(bits):
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(log, SLICE=8, BLOCK=32):
        Path(folder, "1.log").write_bytes(data := b"".join(bits))
        document = log.Log(Output(Path(folder, "1.log")))
        forwards, backwards = [document.first()], [document.last()]
        while (key := document.after(forwards[-1])) is not None:
            forwards.append(key)
        while (key := document.before(backwards[-1])) is not None:
            backwards.append(key)
        found = {key for key in document.find(Needle("needle"), 0, backwards=False) if key is not None}

        assert forwards == backwards[::-1]
        assert found == {document.piece_at(at) for at in range(len(data)) if data.startswith(b"needle", at)}


def test_a_list_goes_on_after_a_code_block():
    rows = rows_of("1. a\n   ```\n   code\n   ```\n\n   more\n2. b\n   - c")

    assert [row.rstrip() for row in rows if row.strip()] == ["1. a", "   code", "   more", "2. b", "   • c"]


def test_names_and_products_are_not_emphasis():
    assert rows_of("__init__.py is 2*3*4, *really*") == ["__init__.py is 2*3*4, really"]


def test_task_lists_get_boxes_and_a_break_in_a_cell_is_a_space():
    assert rows_of("- [x] done\n- [ ] left") == ["☑ done", "☐ left"]
    assert rows_of("| a |\n|---|\n| b<br>c |")[-1].strip() == "b c"


@pytest.mark.parametrize(
    ("name", "language"), [("a.py", "py"), ("a.h", "c"), ("Makefile", "make"), ("a.mjs", "javascript"), ("notes", "")]
)
def test_a_files_language_follows_its_name(name, language):
    assert language_of(name) == language
