import subprocess

import pytest

from tests.support.system import write
from tui_agent.ui.prompt.files import FileIndex


async def test_several_lines_and_history_across_runs(start, server):
    async with start() as screen:
        await screen.press("a", "ctrl+j", "b", "shift+enter", "c")
        await screen.turn("")
    async with start() as screen:
        await screen.press("x", "up")
        assert screen.app.prompt.text == "a\nb\nc" == server.last.texts("user")[0]
        await screen.press("down")

        assert screen.app.prompt.text == "x"


async def test_a_large_paste_is_folded_and_sent_whole(start, server):
    async with start() as screen:
        await screen.paste("line\r" * 500)
        await screen.shows("[Pasted #1: 500 lines]")
        await screen.turn(" why?")

        assert server.last.texts("user") == ["line\n" * 500 + " why?"]


async def test_a_file_is_completed_and_attached(start, server, project):
    write(project / "src/my parser.py", "\ufeffMARKER\r\n")
    async with start() as screen:
        await screen.type("see @decorator and @pars")
        await screen.shows('@"src/my parser.py"')
        await screen.press("tab")
        await screen.turn("")

        assert '<file path="src/my parser.py">\nMARKER' in server.last.texts("user")[0]


async def test_a_binary_attachment_is_refused_and_the_message_kept(start, server, project):
    write(project / "a.bin", b"\0\1")
    async with start() as screen:
        await screen.turn("see @a.bin please")

        await screen.shows("Cannot attach a.bin")
        assert (screen.app.prompt.text, server.requests) == ("see @a.bin please", [])


async def test_a_command_is_completed(start):
    async with start() as screen:
        await screen.type("/he")
        await screen.shows("Keys and commands")
        await screen.press("enter")
        await screen.shows("Interrupt the turn")
        await screen.press("escape")

        await screen.until(lambda: len(screen.app.screen_stack) == 1)


@pytest.mark.parametrize("in_git", [True, False])
async def test_files_rank_by_name_then_path_then_scattered_letters(make_agent, project, in_git):
    for name in ("docs/loop/a.md", "src/loop.py", "src/a_loop.py", "node_modules/loop.js", "src/lo_op.py"):
        write(project / name, "")
    if in_git:
        write(project / ".gitignore", "node_modules")
        subprocess.run(["git", "init", "-q"], check=True)
    index = FileIndex((await make_agent()).file_names)

    assert await index.matches("Loop", 9) == ["src/loop.py", "src/a_loop.py", "docs/loop/a.md"]
    assert await index.matches("dlamd", 9) == ["docs/loop/a.md"]
    assert await index.matches("]^\\(", 9) == []


async def test_the_theme_is_remembered(start):
    async with start() as screen:
        await screen.press("ctrl+p", *"light")
        await screen.shows("Switch the theme")
        await screen.pilot.pause(0.3)
        await screen.press("enter")
        await screen.until(lambda: not screen.app.current_theme.dark)
        await screen.pilot.pause()
    async with start() as screen:
        assert not screen.app.current_theme.dark


async def test_backspace_takes_a_folded_paste_whole(start):
    async with start() as screen:
        await screen.type("see ")
        await screen.paste("line\n" * 50)
        await screen.press("backspace")

        assert screen.app.prompt.text == "see "


async def test_a_command_typed_in_full_beats_a_longer_one(start):
    async with start() as screen:
        await screen.type("/mode")
        await screen.shows("/model")
        await screen.press("enter")

        await screen.shows("a sandbox confines them")


async def test_the_history_can_be_searched(start):
    async with start() as screen:
        await screen.turn("fix the parser")
        await screen.turn("thanks")
        await screen.press("ctrl+r")
        await screen.shows("History")
        await screen.send("pars")

        await screen.until(lambda: screen.app.prompt.text == "fix the parser")


async def test_a_mention_with_lines_attaches_and_a_mistyped_path_says_so(start, project):
    write(project / "src/a.py", "x")
    async with start() as screen:
        await screen.turn("see @src/a.py:10-20, @src/b.py and @types/node .")

        await screen.shows("Attached src/a.py", "@src/b.py is not a file")
        assert "@types/node is not" not in screen.text


@pytest.mark.parametrize("lines", [1, 20])
async def test_a_pasted_log_that_begins_with_a_bang_is_a_message(start, server, project, lines):
    async with start() as screen:
        await screen.paste("! Undefined control sequence.\n==> thesis.tex" + "\nmore" * lines)
        await screen.turn("")

    assert (list(project.iterdir()), "! Undefined" in server.last.texts("user")[0]) == ([], True)


async def test_a_space_makes_a_message_of_what_looks_like_a_slash_command(start, server):
    async with start() as screen:
        await screen.turn(" /login returns 500")

    assert server.last.texts("user")[0].endswith("/login returns 500")


async def test_dropped_paths_on_lines_of_their_own_are_attached(start, project):
    for name in "ab":
        (project / name).write_text("x")
    async with start() as screen:
        await screen.paste(f"{project}/a\n{project}/b")
        await screen.shows("+ a", "+ b")
