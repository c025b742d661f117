"""The user's own commands, and typing to the model's, on a real terminal."""

import asyncio
import shutil
import subprocess
import sys
import termios

import pytest

from tests.support.server import run, tool
from tests.support.system import GIT_INIT, until, write
from tests.support.terminal import Terminal

# It shows its size and the keys that it gets, and leaves at a full stop.
PROGRAM = r"""
import os, signal, sys, termios, tty
def draw(*_):
    os.write(1, b"\x1b[H\x1b[2JSIZE %dx%d\r\nKEYS %a" % (*os.get_terminal_size(), keys))
keys, modes = b"", termios.tcgetattr(0)
tty.setraw(0)
os.write(1, b"\x1b[?1049h\x1b]2;its title\x07\x1b[c")
signal.signal(signal.SIGWINCH, draw)
while not keys.endswith(b"."):
    draw()
    keys += os.read(0, 99)
    if keys.endswith(b"\x1a"):
        keys += b" back"
        os.kill(0, signal.SIGTSTP)
os.write(1, b"\x1b[?1049l")
termios.tcsetattr(0, termios.TCSANOW, modes)
if sys.argv[1:]:
    text = open(sys.argv[1]).read()
    open(sys.argv[1], "w").write(text.replace("pick", "drop", 1))
"""
DEVICE = r"\x1b[?62;22c"


@pytest.fixture
def program(project):
    return f"{sys.executable} {write(project.parent / 'program.py', PROGRAM)}"


@pytest.fixture
def launch(server):
    return lambda *arguments, **variables: Terminal("--url", server.url, *arguments, **variables)


def shell(script):
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("name", ["bash", "zsh"])
async def test_it_runs_in_the_users_shell_and_outlives_ctrl_z(launch, project, program, name):
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    write(project.parent / f"home/.{name}rc", "alias greet='echo hel''lo'\nshout() { echo $1$1; }\n")
    with launch(SHELL=path) as terminal:
        await terminal.shows("Ready")
        terminal.type(f"!greet; {program}; shout ho\r")
        await terminal.shows(DEVICE)
        terminal.type("\x1a")
        await terminal.shows("back")
        terminal.type(".")

        for text in ("hello", "hoho", "exit 0"):
            await terminal.shows(text)


async def test_the_editor_of_a_rebase_has_the_whole_terminal(launch, server, program):
    shell(f"{GIT_INIT}; for f in a b c; do echo 1 > $f; git add $f; git commit -qm $f; done; echo dirty >> a")
    with launch(EDITOR=program, SHELL="/bin/bash") as terminal:
        await terminal.shows("Ready")
        terminal.type("!git rebase -i --autostash HEAD~2\r")
        await until(lambda: terminal.text.startswith("SIZE 100x30") and "Ready" not in terminal.text)
        terminal.type("\x1b\x11\x14\x03\x1bOP")
        await terminal.shows(DEVICE + r"\x1b\x11\x14\x03\x1bOP")
        termios.tcsetwinsize(terminal.master, (28, 90))
        await terminal.shows("SIZE 90x28")
        terminal.type(".")
        await terminal.shows("exit 0")
        terminal.type("next\r")
        await until(lambda: server.requests)

    assert shell("git log --format=%s; cat a; git stash list") == "c\na\n1\ndirty\n"
    assert ("Successfully rebased" in (told := server.last.texts("user")[0]), "SIZE" in told) == (True, False)
    assert (terminal.raw.count(b"\x1b[?1049"), b"\x1b[c" in terminal.raw) == (1, False)


async def test_it_has_the_very_next_key_and_what_it_does_not_read_comes_back(launch, server):
    shell(f"{GIT_INIT}; echo a > f; git add f; echo b >> f")
    with launch() as terminal:
        await terminal.shows("Ready")
        terminal.type("!git add -p\ry\r")
        await terminal.shows("exit 0")
        await terminal.shows("Ready")
        terminal.type("!sleep 0.5\rnow a ques")
        await terminal.shows("│ now a ques")
        terminal.type("tion\r")
        await until(lambda: server.requests)

    assert (shell("git diff"), server.last.texts("user")[-1]) == ("", "now a question")


@pytest.mark.parametrize("key", ["\x1b", "\x03"])
async def test_stopping_it_skips_what_follows_on_its_line(launch, project, key):
    with launch(SHELL="/bin/bash") as terminal:
        await terminal.shows("Ready")
        terminal.type("!touch began; sleep 100; touch went-on\r")
        await until((project / "began").exists)
        await asyncio.sleep(0.2)
        terminal.type(key)
        await terminal.shows("Ready")

    assert not (project / "went-on").exists()


async def test_a_file_that_is_printed_cannot_take_the_terminal(launch):
    with launch() as terminal:
        await terminal.shows("Ready")
        terminal.type("!printf '\\033[?1049h\\033]52;c;ZXZpbA==\\007dra''wn'; sleep 0.3\r")
        await terminal.shows("drawn")
        await terminal.shows("exit 0")

    assert b"\x1b]52" not in terminal.raw


async def test_ctrl_t_gives_the_models_job_every_key_at_the_panes_size(launch, server, program):
    server.script(run(program), "It is open.", run(tool("job", number=1)))
    with launch("--mode", "yolo", "go") as terminal:
        await terminal.shows("It is open.")
        terminal.type("\x14")
        await terminal.shows("SIZE 97x17")
        terminal.type("\x1b[27u\x1b[15~\x0f\x11\x1b[1;5A")
        await terminal.shows(DEVICE + r"\x1b\x1b[15~\x0f\x11\x1b[1;5A")
        terminal.type("\x14")
        await asyncio.sleep(0.3)
        terminal.type("look\r")
        await until(lambda: len(server.requests) == 4)

    assert "SIZE 120x40" in server.results[-1]
    assert b"its title" not in terminal.raw
