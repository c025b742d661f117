"""The keys and signs for an agent that works by itself."""

import re
import shutil
import sys

import httpx
import pytest

from tests.support.server import Say, call, run, tool
from tests.support.system import until, unused_url, write
from tests.support.terminal import Terminal

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")


@needs_sandbox
async def test_shift_tab_goes_round_the_modes_and_never_to_yolo(start):
    async with start(mode="yolo") as screen:
        for mode in ("ask", "auto", "plan", "ask"):
            await screen.press("shift+tab")
            await screen.shows(f"mock · {mode}")


@needs_sandbox
async def test_one_key_runs_it_and_goes_on_in_the_sandbox(start, server, project):
    server.script(run("touch a"), run("touch b"), call("bash", command="touch c", unsandboxed=True))
    async with start(mode="ask") as screen:
        await screen.send("go")
        await screen.asks("s Go on in the sandbox")
        await screen.answer("s")
        await screen.asks("outside the sandbox?")
        await screen.answer("y")
        await screen.idle()

        assert re.findall(r"● \$ touch (\w) +(unsandboxed)?", screen.text) == [
            ("a", ""),
            ("b", ""),
            ("c", "unsandboxed"),
        ]
        assert screen.app.controller.agent.messages[2].run.is_confined


@needs_sandbox
@pytest.mark.parametrize(("key", "mode"), [("f2", "auto"), ("f3", "ask")])
async def test_one_key_carries_out_the_plan(start, server, key, mode):
    server.script("The plan.", "Carried out.")
    async with start(mode="plan") as screen:
        await screen.press(key)
        await screen.turn("plan it")
        await screen.shows("Carry out in auto")
        await screen.press(key)
        await screen.shows("Carried out.", f"mock · {mode}")

        assert "Carry out in auto" not in screen.text and len(server.last.texts("user")) == 2


async def test_the_edits_of_a_reply_are_one_question(start, server, project):
    server.script(Say("", [tool("write", path=name, content=f"only in {name}\n") for name in "ab"]))
    async with start(mode="ask") as screen:
        await screen.send("go")
        await screen.asks("Change 2 files?")
        assert screen.text.count("only in a") == 1
        await screen.press("space")
        await screen.answer("y")
        await screen.idle()

    assert [path.name for path in project.iterdir()] == ["b"]


async def test_until_sends_a_failure_back_and_shows_the_check(start, server):
    server.script("Done.", run("touch made"), "Now it is.")
    async with start() as screen:
        await screen.turn("/until test -e made")
        await screen.turn("go")
        await screen.shows("until test -e made", "exit 1", "has passed")
        await screen.turn("/until")

        await screen.shows("no check")


async def test_an_added_folder_is_read_unasked(start, server, project):
    other = write(project.with_name("other") / "a", "over here").parent
    server.script(call("read", path=f"{other}/a"))
    async with start(mode="ask") as screen:
        await screen.turn("/add-dir")
        await screen.shows("Name the folder")
        await screen.turn("/add-dir ../other")
        await screen.turn("go")

    assert "over here" in server.results[0]


@needs_sandbox
async def test_one_key_opens_a_server_in_the_sandbox(start, server, project):
    write(project / "page", "hello")
    port = httpx.URL(unused_url()).port
    server.script(call("bash", command=f"{sys.executable} -m http.server -b 127.0.0.1 {port}", background=True))
    async with start(mode="auto") as screen:
        await screen.turn("serve")
        await screen.shows("F4 opens it")
        await screen.press("f4")
        await screen.shows(f"http://localhost:{port}/")

        async with httpx.AsyncClient() as browser:
            assert (await browser.get(f"http://127.0.0.1:{port}/page")).text == "hello"


@pytest.mark.parametrize("command", ["/new", "/quit"])
async def test_it_asks_before_it_stops_a_job(start, server, command):
    server.script(call("bash", command="sleep 100", background=True))
    async with start() as screen:
        await screen.turn("go")
        for answer in "ny":
            assert screen.app.controller.standing.live
            await screen.send(command)
            await screen.shows("Stop 1 running job?")
            await screen.press(answer)
            await screen.until(lambda: len(screen.app.screen_stack) <= 1)

        await screen.until(lambda: screen.app._exit or not screen.app.controller.standing.live)


async def test_the_title_follows_the_work_and_an_absent_user_is_told(server):
    def titles():
        return [one.decode() for one in re.findall(rb"\x1b]2;(.*?)\a", terminal.raw)]

    server.script(run("true"))
    with Terminal("--url", server.url, TMUX="", VTE_VERSION="") as terminal:
        await terminal.shows("mock")
        terminal.type("Fix it\r\x1b[O")
        await terminal.shows("Run this command?")
        terminal.type("y")
        await until(lambda: titles()[-1] == "✓ Done · Fix it", titles)
        terminal.type("\x11")
        await terminal.exit_code()

    assert "? Waiting · Fix it" in titles() and b"\x1b]9;tui-agent: Waiting: Run this command?\a" in terminal.raw
    assert (
        terminal.raw.find(b"[22;2t")
        < terminal.raw.find(b"]2;")
        <= terminal.raw.rfind(b"]2;")
        < terminal.raw.rfind(b"[23;2t")
    )


LISTENS = f"{sys.executable} -c 'import socket, time; s = socket.create_server((\"127.0.0.1\", 0)); time.sleep(%d)'"


async def test_the_check_runs_though_a_server_is_left(start, server):
    server.script(call("bash", command=LISTENS % 100, timeout=0.5))
    async with start() as screen:
        await screen.turn("/until 'test -d .'")
        await screen.send("go")

        await screen.shows("test -d . has passed")


async def test_a_job_that_listens_still_wakes_the_turn(start, server):
    server.script(call("bash", command=LISTENS % 5, timeout=0.5), "I will wait.", "It has ended.")
    async with start() as screen:
        await screen.send("go")

        await screen.shows("It has ended.")


def test_a_check_that_plan_mode_could_never_meet_is_refused(cli):
    done = cli("-p", "go", "--mode", "plan", "--until", "false")

    assert (done.returncode, "plan mode" in done.stderr) == (2, True)
