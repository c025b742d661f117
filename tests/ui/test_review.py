import threading

import pytest

from tests.support.server import Say, run
from tests.support.system import write

NUMBERS = "".join(f"line {n}\n" for n in range(1, 401))
CHANGES = "sed -i.bak -e '5s/$/\\nextra/' -e 's/^line 30$/thirty/' -e 's/^line 390$/late @.env/' a; rm a.bak; seq 3 > b"


@pytest.mark.parametrize("size", [(160, 45), (80, 24)])
async def test_move_revert_and_comment(start, server, project, size):
    path = write(project / "a", NUMBERS)
    server.script(run(CHANGES))
    async with start(size) as screen:
        await screen.turn("go")
        await screen.shows("2 files changed")
        await screen.send("/diff")
        await screen.shows("2 files · +6 −2", "+3 −2", "+3 −0", "hunk 1 of 3")
        await screen.press("]", "]", "j", "c")
        await screen.send("Too late")
        await screen.press("[", "[", "[", "r")
        await screen.shows("hunk 1 of 2")
        await screen.press("right", "R")
        await screen.shows("1 file ·")
        await screen.press("u")
        await screen.shows("2 files ·")
        await screen.press("escape")
        await screen.until(lambda: screen.app.prompt.text)

        assert screen.app.prompt.text == "On a:390:\n> late \\@.env\nToo late"
        assert ("extra" in path.read_text(), "thirty" in path.read_text(), (project / "b").exists()) == (
            False,
            True,
            True,
        )
        await screen.turn("")
        assert [text.split("\n")[0] for text in server.last.texts("user")[1:]] == [
            "I reverted this change to a, and kept the others:",
            "On a:390:",
        ]


async def test_every_key_works_on_odd_and_long_diffs(start, server, project):
    write(project / "mode", "x"), write(project / "gone", "x")
    server.script(
        run("chmod +x mode; rm gone; touch empty; head -c 9000 /dev/zero | tee bin | tr '\\0' x > wide; seq 999 > z")
    )
    async with start((80, 24)) as screen:
        await screen.turn("go")
        await screen.send("/diff")
        await screen.shows("6 files")
        await screen.press(*"]]]]]]]jG[[[[[[[kg", "left", "pagedown", "pageup", "pageup", "c", "escape")
        await screen.pilot.resize_terminal(150, 40)
        await screen.send("/998")
        await screen.shows("▶ 998 + 998", "1 of 1")
        await screen.press("escape", *"RRRRRR")
        await screen.until(lambda: len(screen.app.screen_stack) == 1)

        assert sorted(path.name for path in project.iterdir()) == ["gone", "mode"]


async def test_nothing_is_reverted_during_a_turn(start, server, project):
    go_on = threading.Event()
    server.script(run("echo a > a"), Say("done", until=go_on))
    async with start() as screen:
        await screen.send("go")
        await screen.until(lambda: len(server.requests) == 2)
        await screen.send("/diff")
        await screen.shows("1 file ·")
        await screen.press("r")
        await screen.shows("still at work")
        go_on.set()

        assert (project / "a").exists()


@pytest.mark.parametrize(
    ("way", "files", "turns", "prompt"), [(0, "a", 1, "make b"), (1, "abc", 1, "make b"), (2, "a", 4, "")]
)
async def test_rewind(start, server, project, way, files, turns, prompt):
    async with start() as screen:
        for name in "abc":
            server.script(run(f"touch {name}"), "done")
            await screen.turn(f"make {name}")
        await screen.send("/rewind")
        await screen.shows("3 back · 1 file")
        await screen.press("down", "enter")
        await screen.shows("Files only")
        await screen.press(*["down"] * way, "enter")
        if way != 1:
            await screen.asks("delete  b")
            await screen.answer("y")
        await screen.idle()

        assert "".join(sorted(path.name for path in project.iterdir())) == files
        assert (len(screen.app.controller.agent.turns()), screen.app.prompt.text) == (turns, prompt)
