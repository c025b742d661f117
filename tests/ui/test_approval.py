import asyncio
import gc
import threading
import weakref

import pytest

from tests.support.server import Say, run, tool
from tui_agent.base.events import Approval
from tui_agent.ui import approvals
from tui_agent.ui.content.entries import Prose
from tui_agent.ui.dialogs.picker import Item, Picker, Question
from tui_agent.ui.dialogs.viewer import Viewer


@pytest.fixture
def asking(start):
    return lambda **options: start(mode="ask", **options)


@pytest.mark.parametrize(("key", "runs"), [("y", True), ("enter", True), ("n", False), ("escape", False)])
async def test_one_key_answers(asking, server, project, key, runs):
    server.script(run("touch x"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("touch x")
        await screen.press(key)
        await screen.idle()

        assert (project / "x").exists() == runs
        assert len(screen.app.screen_stack) == 1


async def test_tell_why_edit_and_always_allow(asking, server):
    server.script(run("rm -r build", "echo one", "echo two", "echo three"))
    async with asking() as screen:
        await screen.send("go")
        for command, letter, text in (
            ("rm -r build", "t", "not that"),
            ("echo one", "e", " more"),
            ("echo two", "a", ""),
        ):
            await screen.asks(f"│ $ {command}  ")
            await screen.answer(letter)
            await screen.send(text)
        await screen.idle()

        assert "They said: not that" in server.results[0]
        assert "This ran instead: echo one more" in server.results[1]
        assert server.results[3].endswith("three")
        await screen.send("/rules")
        await screen.shows("echo  this session")
        await screen.press("enter")
        await screen.shows("There are no allow rules")


async def test_it_waits_while_someone_types_and_says_so(asking, server, project, monkeypatch):
    monkeypatch.setattr(approvals, "TYPING_PAUSE", 1000)
    server.script(Say("", ["touch x"], until=(release := threading.Event())))
    async with asking() as screen:
        await screen.send("go")
        await screen.type("and ")
        release.set()
        await screen.shows("waits until you stop typing")
        await screen.type("y")
        monkeypatch.setattr(approvals, "TYPING_PAUSE", 0)
        await screen.asks("touch x")
        await screen.answer("y")
        await screen.idle()

        assert (screen.app.prompt.text, (project / "x").exists()) == ("and y", True)


@pytest.mark.parametrize("text", ["yes please", "no wait", "also this", "edit it", "hey"])
async def test_words_typed_at_an_open_question_go_to_the_prompt(asking, server, project, text):
    server.script(run("touch x"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("touch x")
        await screen.send(text)
        await screen.asks("touch x")

        assert screen.queued == [text]
        assert not (project / "x").exists()


async def test_a_paste_never_answers(asking, server, project):
    server.script(run("touch x"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("touch x")
        await screen.paste("y\n")
        await screen.asks("touch x")

        assert (screen.app.prompt.text, (project / "x").exists()) == ("y\n", False)


async def test_a_long_command_can_be_read_whole_and_the_panes_scroll_behind_it(asking, server):
    command = "\n".join(f"echo {n}" for n in range(300)) + " \u202e\u200b\r end"
    server.script(run(command, text="\n\n".join(f"para {n}." for n in range(40))))
    async with asking(size=(80, 24)) as screen:
        await screen.send("go")
        await screen.asks("$ echo 0", "more below", "para 39.")
        await screen.press("end", "pageup")

        await screen.shows("echo 299 <U+202E><U+200B>␍ end", "more below (End)")


async def test_a_slowly_typed_word_does_not_become_an_edit(asking, server, project):
    server.script(run("touch x"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("touch x")
        await screen.answer("e")
        await screen.send("rm no")

        await screen.until(lambda: screen.queued == ["erm no"])
        assert not list(project.iterdir())


async def test_a_double_enter_approves_one_call(asking, server, project, monkeypatch):
    server.script(run("touch a", "touch b"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("touch a")
        await screen.press("enter")
        monkeypatch.setattr(approvals, "BOUNCE", 1000)
        await screen.asks("│ $ touch b")
        await screen.press("enter")
        await screen.asks("│ $ touch b")

        assert not (project / "b").exists()


async def test_it_waits_for_an_open_search_line(asking, server, monkeypatch):
    monkeypatch.setattr(approvals, "TYPING_PAUSE", 0)
    server.script(Say("", ["touch x"], until=(release := threading.Event())))
    async with asking() as screen:
        await screen.send("go")
        await screen.press("ctrl+o", "/", "5")
        release.set()

        await screen.shows("waits until you stop typing")


@pytest.mark.parametrize(
    "dialog",
    [
        lambda app: app.approvals.ask(Approval("Run?", "ls", "command")),
        lambda app: Picker("Pick", [Item(1, "one")]).show(app),
        lambda app: Question("Name", "note").show(app),
        lambda app: Viewer("Read", Prose("text")).show(app),
    ],
)
async def test_a_dialog_can_be_cancelled_at_any_moment_of_its_opening(start, dialog):
    async with start() as screen:
        for turns in range(1, 30, 2):
            opening = screen.app.run_worker(dialog(screen.app))
            for _ in range(turns):
                await asyncio.sleep(0)
            opening.cancel()
            await screen.pilot.pause()

        assert (len(screen.app.screen_stack), screen.app.crash) == (1, None)


async def test_a_closed_approval_leaves_nothing_in_memory(asking, server):
    server.script(run("true", "true", "true"))
    async with asking() as screen:
        await screen.send("go")
        parts = []
        for _ in range(3):
            await screen.asks("true")
            parts += map(weakref.ref, screen.app.screen.query("Subject, TextBox"))
            await screen.answer("y")
        await screen.idle()
        gc.collect()

        assert [part() for part in parts[:4]] == [None] * 4


async def test_always_allow_covers_every_part_of_a_command_and_then_edits(asking, server, project):
    writes = (tool("write", path=name, content="x") for name in "ab")
    server.script(Say("", ['cd "." && echo 1 | wc', "cd . && echo 2 | wc", *writes]))
    async with asking() as screen:
        await screen.send("go")
        for subject in ("&& echo 1", "Change 2 files?"):
            await screen.asks(subject, "Always allow")
            await screen.answer("a")
            await screen.press("enter")
        await screen.idle()

        assert [one.rule for one in screen.app.controller.agent.rules()] == ["cd .", "echo", "wc", "edit:."]
        assert (project / "b").exists()


async def test_escape_at_an_approval_tells_the_model_that_nothing_ran(asking, server):
    server.script(run("echo > x"))
    async with asking() as screen:
        await screen.send("go")
        await screen.asks("echo > x")
        assert "Always allow" not in screen.text
        await screen.press("escape")
        await screen.idle()
        await screen.turn("and?")

        assert server.results[0].startswith("Not run")


async def test_no_key_is_broken_across_rows_on_a_narrow_screen(start, server):
    server.script(run("touch a"))
    async with start(mode="ask", size=(60, 24)) as screen:
        await screen.send("go")
        await screen.asks()
        await screen.shows("a Always allow", "pgup Scroll")
