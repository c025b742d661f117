"""The model at the keyboard of real programs."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import call, run, tool
from tests.support.system import GIT_INIT, everything_stored, until, write
from tests.support.terminal import Terminal
from tui_agent.base.events import CommandWaiting

WAITS = "Command waits for input, as background job 1"
PYTHON = sys.executable
MENU = """
import curses

def main(screen):
    at = 0
    while True:
        for row, name in enumerate(["apple", "pear", "日本"]):
            screen.addstr(row + 2, 4, name, curses.A_REVERSE * (row == at))
        if (key := screen.getch()) == 10:
            return at
        at += key == curses.KEY_DOWN

print("chose", curses.wrapper(main))
"""


def typing(keys, **more):
    return tool("job", number=1, input=keys, **more)


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize(
    ("command", "prompt", "keys", "answer"),
    [
        (f"{PYTHON} -m pdb a.py", "(Pdb) ", "n\np x + 1\n", "42"),
        (f"{PYTHON} -q", ">>> ", "import time; time.sleep(0.5); 6 * 7\n", "42"),
        ("node", "> ", "await new Promise(done => setTimeout(done, 500, 6 * 7))\n", "42"),
        ("sqlite3", "sqlite> ", "select 6 * 7;\n", "42"),
        ("cat", "no output.", "hello\n", "hello\nhello"),
        ("grep x", "no output.", "a\nx\n", "a\nx\nx"),
        ("bash -c 'read -p Name: name; echo hi $name; cat'", "Name:", "Al\n", "hi Al"),
        ("bash -c 'read -t 60 -p Age age; echo is $age; cat'", "Age", "3\n", "is 3"),
        ("node -e 'process.stdin.on(`data`, d => console.log(d.length))'", "no output.", "abc\n", "4"),
    ],
)
async def test_a_program_that_waits_returns_with_its_prompt_and_answers(use, project, command, prompt, keys, answer):
    needs(command.split()[0])
    write(project / "a.py", "x = 41\nprint(x)\n")
    first, second = await use(command, typing(keys))

    assert (first.startswith(WAITS), first.endswith(prompt)) == (True, True), first
    assert (second.startswith(WAITS), answer in second) == (True, True), second


async def test_git_add_p(use, project):
    first, second = await use(f"{GIT_INIT}; echo a > f; git add f; echo b >> f; git add -p", typing("y\n"))

    assert ("Stage this hunk" in first, second.split("\n")[0]) == (True, "Command succeeded (exit code 0).")
    assert subprocess.run(["git", "diff", "--quiet"]).returncode == 0


@pytest.mark.parametrize("command", ["printf 'Building: '", "stty -echo", "stty raw; printf x", "seq 99999"])
async def test_a_silent_command_is_not_taken_to_wait(use, command):
    assert (await use(f"{command}; sleep 1.4"))[0].startswith("Command succeeded")


async def test_a_long_line_arrives_whole_and_one_with_no_end_is_pointed_out(use):
    _, unfinished, counted = await use("wc -c", typing("abc"), typing("x" * 9000 + "\n\x04"))

    assert "end it with \\n" in unfinished
    assert counted.endswith("9004")


async def test_a_wait_outlasts_the_prompt_that_it_began_at(use):
    command = "(until [ -e go ]; do sleep 0.05; done; sleep 0.5; echo late) & read"
    _, at_once, _, waited = await use(command, tool("job", number=1), "touch go", tool("job", number=1, wait=60))

    assert (at_once, waited) == (f"{WAITS}, no new output.", f"{WAITS}.\nlate")


async def test_a_job_is_waited_for_and_stopped_and_its_end_is_told_once(use, server):
    slow, endless = (tool("bash", command=one, background=True) for one in ("sleep 1; echo built", "sleep 100"))
    *_, ended, stopped, unknown = await use(
        slow, endless, tool("job", number=1), tool("job", number=2, stop=True), tool("job", number=9)
    )

    assert ended == "Command succeeded (exit code 0).\nbuilt"
    assert stopped.startswith("Command was stopped as asked")
    assert unknown == "There is no job 9. Running now: none."
    assert server.last.texts("user") == ["go"]


async def test_lines_that_are_drawn_over_are_told_again(use):
    menu = r"printf '> a\n  b\n'; read -sn1; printf '\033[2A\r  a\n> b\n'; read -sn1"

    assert (await use(menu, typing("j")))[1] == f"{WAITS}.\n  a\n> b"


async def test_an_allowed_repl_is_no_way_round_the_rules(use, make_agent, project):
    agent = await make_agent(NO, YES, mode="ask", allow=("sh", "touch"))
    _, declined, *_ = await use("sh", typing("touch a\n"), typing("touch b\n"), tool("job", number=1), agent=agent)

    assert [(one.kind, one.subject) for one in agent.user.asked] == [("input", "touch a\n"), ("input", "touch b\n")]
    assert ("declined" in declined, [path.name for path in project.iterdir()]) == (True, ["b"])


async def test_in_auto_only_typing_outside_the_sandbox_asks(use, confined, project):
    agent = await confined(YES, NO)
    outside = tool("bash", command="sh", unsandboxed=True)
    await use("sh", typing("touch a\n"), outside, tool("job", number=2, input="touch b\n"), agent=agent)

    assert [one.kind for one in agent.user.asked] == ["unsandboxed", "input"]
    assert [path.name for path in project.iterdir()] == ["a"]


PASSWORD_PROMPTS = ["read -s", "read -s -n 20 -p 'Password: '", f"{PYTHON} -c 'import getpass; getpass.getpass()'"]


@pytest.mark.parametrize("command", PASSWORD_PROMPTS)
async def test_with_no_user_a_password_prompt_stops_the_command(use, command):
    assert "no user to type one" in (await use(command))[0]


@pytest.mark.parametrize("command", PASSWORD_PROMPTS)
async def test_the_model_cannot_type_a_password(make_agent, server, command):
    agent = await make_agent(has_keyboard=True)
    server.script(call("bash", command=command, background=True), "ok", call("job", number=1, input="guess\n"))
    await agent.send("go")
    await until(lambda: agent.user.saw(CommandWaiting))
    await agent.send("try")

    assert "only the user can type" in server.results[-1]


def test_with_p_and_no_terminal_a_prompt_returns_and_typing_is_declined(cli, server):
    server.script(run("cat", typing("hello\n")))
    done = cli("--allow", "cat", "-p", "go")

    assert (done.returncode, server.results[0]) == (0, f"{WAITS}, no output.")
    assert "no terminal to ask" in server.results[1]


async def test_with_p_on_a_terminal_the_user_approves_typing_and_gives_the_password(server):
    server.script(run("sh -c 'read a; stty -echo; printf Password:; read b; echo $a ${#b}'", typing("Al\n")))
    with Terminal("--url", server.url, "--allow", "sh", "-p", "go") as terminal:
        await terminal.shows("[Y/n]")
        terminal.type("y\r")
        await terminal.shows("Password:" + " " * 20)
        await asyncio.sleep(0.2)
        terminal.type("hunter2\r")

        assert await terminal.exit_code() == 0
    assert server.results[1].endswith("Al 7")
    assert b"hunter2" not in everything_stored() + server.last.raw + terminal.raw


async def test_a_menu_is_seen_steered_and_left(use, project, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    write(project / "menu.py", MENU)
    first, second, last = await use(f"echo before; {PYTHON} menu.py", typing("\x1b[B"), typing("\n"))

    facts = 'Its screen, 120x40; cursor at row 5, column 9; highlighted: row 3 "apple"'
    assert first == f"{WAITS}.\nbefore\n[{facts}]\n\n\n    apple\n    pear\n    日本"
    assert 'highlighted: row 4 "pear"' in second
    assert last == "Command succeeded (exit code 0).\nchose 1"


async def test_vim_edits_a_file(use, project):
    needs("vim")
    path = write(project / "a.txt", "one\n")
    _, typed, _ = await use("vim -u NONE a.txt", typing("otwo\x1b"), typing(":wq\n"))

    assert ("]\none\ntwo\n~" in typed, path.read_text()) == (True, "one\ntwo\n")


async def test_less_pages(use):
    needs("less")
    first, second, _ = await use("seq 200 | less", typing(" "), typing("q"))

    assert ("]\n1\n2\n" in first, "]\n40\n41\n" in second) == (True, True)


async def test_a_program_that_only_sends_the_cursor_home_has_a_screen_until_it_scrolls(use):
    frames = r"stty -icanon -echo; printf '\033[Hold\nframe\n\033[Hnew\n'; read -n1; stty sane; seq 100"
    drawn, scrolled = await use(frames, typing("q"))

    assert drawn.endswith("]\nnew\nframe")
    assert scrolled.split("\n")[1:] == ["new", *map(str, range(1, 101))]


async def test_clear_loses_no_output(use):
    assert (await use(r"echo a; printf '\033[H\033[2J'; echo b"))[0].split("\n")[1:] == ["a", "b"]


async def test_a_screen_that_came_and_went_is_shown_in_place_of_no_output(use):
    assert (await use(r"printf '\033[?1049h\033[2;3Hhi\033[?1049l'"))[0].endswith("last screen, 120x40]\n\n  hi")


async def test_a_screen_that_is_never_still_returns_all_the_same(use):
    spin = r"printf '\033[?1049h\033[3;1Hfixed'; while :; do printf '\033[H%d' $((i++)); done"
    first, later = await use(spin, tool("job", number=1, wait=0.3))

    assert (first.startswith("Command is still running"), later.endswith("\n\nfixed")) == (True, True)


@pytest.mark.parametrize(
    ("question", "final", "answer"),
    [
        (r"abc\033[6n", "R", "[1;4"),
        (r"\033[999;999H\033[6n", "R", "[40;120"),
        (r"\033[999C\033[999B\033[6n", "R", "[40;120"),
        (r"\033[c", "c", "[?62;22"),
        (r"\033[>c", "c", "[>1;10;0"),
        (r"\033[18t", "t", "[8;40;120"),
        (r"\033]11;?\007", "/", "]11;rgb:0000"),
    ],
)
async def test_a_question_to_the_terminal_is_answered(use, project, question, final, answer):
    await use(f"printf '{question}'; read -rsd {final} said; printf %s \"$said\" > said")

    assert (project / "said").read_text() == f"\x1b{answer}"


def test_the_emulator_is_loaded_only_for_a_screen(server):
    server.script(run(r"printf '\033[31ma\r\033[Kb\033[c'; cat"))
    script = f"import sys, tui_agent; tui_agent.run('hi', url={server.url!r}, mode='yolo'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert not {"bittty", "PIL"} & set(loaded)


async def test_a_stop_that_was_asked_for_is_no_failure(use, make_agent):
    agent = await make_agent()
    await use(tool("bash", command="sleep 50", background=True), tool("job", number=1, stop=True), agent=agent)

    assert [one.status for one in agent.messages if one.type == "result"] == ["ok", "ok"]
