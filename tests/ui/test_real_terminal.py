"""What only a real terminal shows: raw keys, paste, signals, and the state it is left in."""

import asyncio
import base64
import re
import signal
import termios

import pytest

from tests.support.server import run
from tests.support.system import STUBBORN, everything_stored, is_alive, pids_in, until, write
from tests.support.terminal import Terminal


@pytest.fixture
def launch(server):
    return lambda *arguments, **variables: Terminal("--url", server.url, *arguments, **variables)


async def test_keys_in_one_burst_keep_their_order(launch, server):
    with launch() as terminal:
        await terminal.shows("mock")
        terminal.type("ab\x7fc\nd\x1b[13;2ue\x1b[200~f\rg\x1b[201~\r")
        await terminal.shows("done")

    assert server.last.texts("user") == ["ac\nd\nef\ng"]


@pytest.mark.parametrize("keys", ["\x11", "\x04", "\x03\x03", "exit\r", "/quit\r"])
async def test_quitting_restores_the_terminal(launch, keys):
    with launch() as terminal:
        await terminal.shows("mock")
        terminal.type(keys)

        assert await terminal.exit_code() == 0
        assert termios.tcgetattr(terminal.slave) == terminal.modes
        assert all(
            terminal.raw.rfind(b"?%dl" % mode) > terminal.raw.rfind(b"?%dh" % mode) for mode in (1049, 1000, 2004)
        )


@pytest.mark.parametrize("ending", ["quit", "term", "hang up"])
async def test_no_process_outlives_the_app(launch, server, project, ending):
    server.script(run(STUBBORN, STUBBORN + "sleep 100"))
    with launch("--mode", "yolo", "go") as terminal:
        pids = await pids_in(project / "pids", 6)
        if ending == "quit":
            terminal.type("\x11")
            await terminal.shows("Stop 1 running job?")
            terminal.type("\x11")
        elif ending == "term":
            terminal.process.send_signal(signal.SIGTERM)
        else:
            terminal.hang_up()
        await terminal.exit_code()

        await until(lambda: not any(map(is_alive, pids)))
        assert b"Traceback" not in terminal.raw


async def test_the_outside_editor_fills_the_prompt(launch, server, project):
    write(project / "editor", "#!/bin/sh\necho ' world' >> \"$1\"").chmod(0o755)
    with launch(VISUAL="./editor") as terminal:
        await terminal.shows("mock")
        terminal.type("hello\x18")
        await terminal.shows("hello world")
        terminal.type(" again\r")
        await terminal.shows("done")
        terminal.type("\x11")

        assert (await terminal.exit_code(), server.last.texts("user")) == (0, ["hello world again"])


async def test_copy_crosses_ssh_and_output_cannot_reach_the_terminal(launch, server):
    server.script(run(r"printf '\033]52;c;ZXZpbA==\007'"), "the answer")
    with launch("--mode", "yolo", "go") as terminal:
        await terminal.shows("the answer")
        terminal.type("\ty")
        await terminal.shows("Offered the message")

    assert re.findall(rb"\x1b\]52;c;([^\x07]*)", terminal.raw) == [base64.b64encode(b"the answer")]


async def test_no_color_sends_no_colours(launch, server):
    server.script(run(r"printf '\033[31mred'"), "```python\nimport os\n```")
    with launch("--mode", "yolo", "go", NO_COLOR="1") as terminal:
        await terminal.shows("import os")

    codes = {int(code) for sgr in re.findall(rb"\x1b\[([\d;]+)m", terminal.raw) for code in sgr.split(b";")}
    assert not codes & {*range(30, 39), *range(40, 49), *range(90, 108)}


async def test_a_session_that_cannot_open_is_one_line_and_exit_2(launch):
    with launch("-c") as terminal:
        assert await terminal.exit_code() == 2
        await terminal.shows("no session to continue")


async def test_a_crash_restores_the_terminal_shows_no_key_and_says_how_to_resume(launch):
    broken = "from tui_agent import cli; from tui_agent.providers.model import Model; Model._feed = None; cli.main()"
    with launch("--session", "work", "go", program=("-c", broken), AGENT_API_KEY="sk-very-secret") as terminal:
        assert await terminal.exit_code() == 1
        await terminal.shows("Resume with: tui-agent --session work")

        assert termios.tcgetattr(terminal.slave) == terminal.modes
        assert b"Traceback" in everything_stored()
        assert b"sk-very" not in terminal.raw + everything_stored()


@pytest.mark.parametrize("keys", [["\x1b\r"], ["\x1by"], ["\x1b", "\r"], ["\x1b", "y"], ["\x1b[27u\r"]])
async def test_a_key_close_behind_escape_runs_nothing(launch, server, project, keys):
    server.script(run("touch x"))
    with launch("go") as terminal:
        await terminal.shows("Run this command")
        await asyncio.sleep(0.5)
        for key in keys:
            terminal.type(key)
            await asyncio.sleep(0.03)
        await terminal.shows("interrupted")

    assert not (project / "x").exists()


async def test_work_goes_on_under_the_editor_and_no_draft_is_lost(server, project):
    script = '#!/bin/sh\ntouch opened; until [ -e done ]; do sleep .02; done; echo " essay" >> "$1"; exit 1'
    write(project / "editor", script).chmod(0o755)
    server.script(run("until [ -e opened ]; do sleep .02; done; seq 100000"), run("touch done"), "finished")
    with Terminal("--url", server.url, "--mode", "yolo", "go", VISUAL="./editor") as terminal:
        await terminal.shows("Running a command")
        terminal.type("an\x18")
        await terminal.shows("an essay")
        await terminal.shows("finished")
        terminal.type("\x11")
        assert await terminal.exit_code() == 0

    assert b"an essay" in everything_stored()
