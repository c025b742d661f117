import asyncio
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.server import call, run
from tests.support.system import STUBBORN, is_alive, pids_in, until
from tui_agent.base.project import Order
from tui_agent.workspace.commands import logs
from tui_agent.workspace.commands.spawner import Spawner


def shell_of(agent):
    return lambda command: agent.workspace.run(
        Order(command, 4000, "call"), agent.user.emit, agent.caller.reports.append
    )


@pytest.fixture
async def shell(make_agent):
    return shell_of(await make_agent())


async def test_a_command_has_its_own_terminal_in_the_project(shell, project):
    await shell("cd /; export LEFT=over")
    result = await shell("test -t 0 -a -t 1 && echo $PWD $LEFT > /dev/tty")

    assert result.text == f"Command succeeded (exit code 0).\n{project}"


async def test_silence_is_called_a_success(shell):
    assert (await shell("true")).text == "Command succeeded (exit code 0), no output."


async def test_the_key_is_in_no_variable(make_agent, monkeypatch):
    for name in ("AGENT_API_KEY", "ANOTHER_NAME"):
        monkeypatch.setenv(name, "sk-secret")

    assert "sk-secret" not in (await shell_of(await make_agent())("env | grep -e KEY -e NAME")).text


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
async def test_a_job_returns_early_and_the_model_hears_it_end(make_agent, server, arguments):
    server.script(call("bash", **arguments))
    agent = await make_agent()
    await agent.send("go", waits_for_jobs=False)
    assert "\nstarted" in server.results[0]
    assert "background job 1" in server.results[0]

    await agent.stop_command(1)
    await until(lambda: agent.caller.reports)
    await agent.send("and?")

    assert "Background job 1" in server.last.texts("user")[-2]


async def test_closing_ends_jobs_and_records_it(make_agent, server, project):
    server.script(run(STUBBORN))
    agent = await make_agent()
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
    await shell("true")
    await until(lambda: len(me.children(recursive=True)) == 1)
    before = me.num_fds(), me.children(recursive=True)
    for command in ("true", "kill -9 $$", "kill 0", "kill -9 $PPID", "exit 7"):
        await shell(command)

    await until(lambda: (me.num_fds(), me.children(recursive=True)) == before)


DAEMONS = """
trap '' TERM HUP
python3 -c 'import os; os.fork() and os._exit(0); os.setsid(); os.closerange(0, 3)
open("pids", "a").write(f"{os.getpid()} ")
os.execve("/bin/sleep", ["a title", "100"], {})'
sleep 100 & echo $! >> pids
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its orphans")
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
async def test_no_daemon_outlives_the_agent(server, project, ending):
    server.script(run(DAEMONS, "sleep 100"))
    command = [sys.executable, "-m", "tui_agent", "--url", server.url, "--mode", "yolo", "-p", "go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        pids = await pids_in(project / "pids", 2)
        everyone = [one.pid for one in psutil.Process(process.pid).children(recursive=True)]
        process.send_signal(ending)

    await until(lambda: not any(map(is_alive, [*pids, *everyone])))


async def test_a_command_that_kills_its_keeper_leaves_nothing_behind(shell, project):
    await shell(STUBBORN + "until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done; kill -9 $PPID; sleep 100")
    pids = await pids_in(project / "pids", 3)

    await until(lambda: sys.platform != "linux" or not any(map(is_alive, pids)))


async def test_where_nothing_can_be_adopted_ps_finds_the_family(shell, project, monkeypatch):
    monkeypatch.setattr(Spawner, "options", ("--no-adoption",))
    assert (await shell("true")).run.state == "exited"
    running = asyncio.create_task(shell(STUBBORN + "sleep 100"))
    pids = await pids_in(project / "pids", 3)
    running.cancel()
    await asyncio.wait([running])

    await until(lambda: not any(map(is_alive, pids)))
