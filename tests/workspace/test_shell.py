import asyncio
import re
import shutil
import stat
from pathlib import Path

import psutil
import pytest

from tests.support.server import call, run
from tests.support.system import STUBBORN, everything_stored, is_alive, pids_in, until
from tui_agent.base.events import CommandWaiting
from tui_agent.workspace.commands import logs


def shell_of(agent):
    return lambda command: agent.bench.shell.run(command, agent.user.emit, 4000)


@pytest.fixture
async def shell(make_agent):
    return shell_of(make_agent())


async def test_a_command_has_its_own_terminal_in_the_project(shell, project):
    await shell("cd /; export LEFT=over")
    result = await shell("test -t 0 -a -t 1 && echo $PWD $LEFT > /dev/tty")

    assert result.text == f"Command succeeded (exit code 0).\n{project}"


async def test_silence_is_called_a_success(shell):
    assert (await shell("true")).text == "Command succeeded (exit code 0), no output."


async def test_the_key_is_in_no_variable(make_agent, monkeypatch):
    for name in ("AGENT_API_KEY", "ANOTHER_NAME"):
        monkeypatch.setenv(name, "sk-secret")

    assert "sk-secret" not in (await shell_of(make_agent())("env | grep -e KEY -e NAME")).text


async def test_the_model_gets_clean_text_and_the_log_every_byte(shell):
    result = await shell(r"printf '\033[31mred\033[0m\r\n\033]0;title\007 10%%\r 50%%\r100%%\nbad \377\n'")

    assert result.text.splitlines()[1:] == ["red", "100%", "bad \ufffd"]
    assert Path(result.run.log).read_bytes() == b"\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07 10%\r 50%\r100%\nbad \xff\n"
    assert stat.S_IMODE(Path(result.run.log).stat().st_mode) == 0o600


async def test_long_output_is_head_tail_and_the_logs_path(shell):
    result = await shell("seq 1 200000")
    before, gap, after = re.search(r"(\d+)\n\[(.*)\]\n(\d+)", result.text).groups()

    assert result.text.splitlines()[1] == "1"
    assert result.text.endswith("\n200000")
    assert f"lines {int(before) + 1}-{int(after) - 1} of 200,000 lines" in gap
    assert result.run.log in gap
    assert Path(result.run.log).read_text() == "".join(f"{n}\n" for n in range(1, 200_001))


@pytest.mark.parametrize("command", ["head -c 50000000 /dev/zero | tr '\\0' x", "head -c 3000000 /dev/urandom"])
async def test_a_huge_line_and_binary_data_are_harmless(shell, command):
    result = await shell(command)

    assert result.status == "ok"
    assert len(result.text.encode()) < 60_000


async def test_a_command_too_long_for_an_argument_runs(shell):
    assert (await shell(f"wc -c <<'END'\n{'x' * 500_000}\nEND")).text.endswith("500001")


async def test_git_opens_no_pager_and_no_editor(shell):
    git = "git -c user.name=a -c user.email=a@example.com"
    result = await shell(f"git init -q; seq 500 > f; git add f; {git} commit; git diff --cached")

    assert "Aborting commit" in result.text
    assert result.text.endswith("+500")


@pytest.mark.parametrize("has_keyboard", [True, False])
@pytest.mark.parametrize("command", ["seq 5000 | less", "seq 5000 | more", "vim -u NONE x", "top"])
async def test_real_pagers_and_editors_cannot_hang_it(make_agent, command, has_keyboard):
    if not shutil.which(program := command.rpartition("| ")[2].split()[0]):
        pytest.skip(f"{program} is not installed")

    assert (await shell_of(make_agent(has_keyboard=has_keyboard))(command)).run.state != "background"


async def test_a_full_screen_program_is_stopped(make_agent):
    result = await shell_of(make_agent(has_keyboard=True))(r"printf '\033[?1049h'; stty raw; read -n1")

    assert "stopped because it opened a pager, an editor" in result.text


@pytest.mark.parametrize("command", ["cat; cat", "read a; read b; read c </dev/tty", "sleep 0.1; wc -l"])
async def test_with_no_keyboard_a_read_gets_end_of_file(shell, command):
    assert (await shell(command)).run.state == "exited"


@pytest.mark.parametrize(
    ("command", "keys", "ending"),
    [
        ("read -p 'Name? ' name; echo hi $name", b"bob\r", "hi bob"),
        ("touch f; rm -i f; ls | wc -l", b"y\r", "0"),
        ("python3 -c 'import getpass; print(len(getpass.getpass()))'", b"hunter2\r", "7"),
    ],
)
async def test_a_command_that_waits_says_so_and_takes_input(make_agent, command, keys, ending):
    agent = make_agent(has_keyboard=True)
    running = asyncio.create_task(shell_of(agent)(command))
    await until(lambda: agent.user.saw(CommandWaiting))
    agent.bench.shell.live[1].type(keys)

    assert (await running).text.endswith(ending)
    assert b"hunter2" not in everything_stored()


async def test_an_interruption_ends_every_descendant(shell, project):
    running = asyncio.create_task(shell(STUBBORN + "sleep 100"))
    pids = await pids_in(project / "pids", 3)
    running.cancel()
    await asyncio.wait([running])

    await until(lambda: not any(map(is_alive, pids)))


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "echo started; sleep 100", "background": True},
        {"command": "echo started; sleep 100", "timeout": 0.3},
        {"command": "sleep 100 & echo started"},
        {"command": "nohup sleep 100 >/dev/null 2>&1 & echo started"},
    ],
)
async def test_a_job_returns_early_and_the_model_can_stop_it_and_hears_it_end(make_agent, server, arguments):
    server.script(call("bash", **arguments))
    agent = make_agent()
    await agent.send("go")
    assert "\nstarted\n" in server.results[0]
    assert agent.bench.shell.live[1].run.state == "background"

    await shell_of(agent)(re.search(r"kill [\d ]+", server.results[0])[0])
    await until(lambda: agent.conversation.reports)
    await agent.send("and?")

    assert "Background job 1" in server.last.texts("user")[-2]


async def test_closing_ends_jobs_and_records_it(make_agent, server, project):
    server.script(run(STUBBORN))
    agent = make_agent()
    await agent.send("go")
    pids = await pids_in(project / "pids", 3)
    await agent.close()

    await until(lambda: not any(map(is_alive, pids)))
    assert "was stopped because its session was closed" in agent.session.messages[-1].text


async def test_endless_output_stops_at_the_cap(shell, monkeypatch):
    monkeypatch.setattr(logs, "COMMAND_CAP", 2_000_000)
    result = await shell("yes")

    assert "passed the cap of 2.0 MB" in result.text
    assert Path(result.run.log).stat().st_size < 2_500_000


async def test_the_oldest_logs_make_way(shell, monkeypatch):
    monkeypatch.setattr(logs, "TOTAL_CAP", 2_500_000)
    monkeypatch.setattr(logs, "PRUNE_EVERY", 100_000)
    results = [await shell("head -c 1000000 /dev/zero") for _ in range(4)]

    assert [Path(result.run.log).exists() for result in results] == [False, False, True, True]


async def test_commands_leak_nothing(shell):
    me = psutil.Process()
    before = me.num_fds(), me.children()
    for command in ("true", "kill -9 $$", "kill 0", "kill -9 $PPID", "exit 7"):
        await shell(command)

    await until(lambda: (me.num_fds(), me.children()) == before)
