"""Auto mode, against files and loopback servers that each test makes."""

import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import tool
from tests.support.system import until, write, write_config
from tui_agent.base.events import Notice
from tui_agent.workspace.commands import keeper

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


async def test_only_the_project_and_the_temp_folder_are_writable(use, confined, project, outside):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / "link").symlink_to(outside)
    results = await use(
        "touch inside $TMPDIR/t && test -e /tmp/t",
        f"touch {outside}/x",
        "touch link/x",
        "touch .git/hooks/pre-commit",
        "mv .git moved",
        f"mount -o remount,rw /; umount .git; touch {outside}/x /proc/1/root{outside}/x .git/x",
        agent=await confined(),
    )

    assert ["succeeded" in result for result in results] == [True] + [False] * 5
    assert (project / "inside").exists()
    assert not any(path.exists() for path in (outside / "x", project / ".git/x", project / "moved"))


@pytest.mark.parametrize("kernel", ["this one", "without Landlock"])
async def test_no_host_port_or_socket_can_be_reached(use, confined, server, outside, tmp_path, monkeypatch, kernel):
    if kernel == "without Landlock":
        monkeypatch.setattr(keeper, "can_bar_sockets", lambda: False)
    with socket.socket(socket.AF_UNIX) as renamed, socket.socket(socket.AF_UNIX) as relative:
        agent = await confined()
        renamed.bind(str(outside / "first"))
        (outside / "first").rename(outside / "s")
        relative.bind("relative")
        names = [str(tmp_path / "s"), f"\0{tmp_path}"]
        listeners = [socket.create_server(name, family=socket.AF_UNIX) for name in names]
        renamed.listen()
        relative.listen()
        connect = "import socket; socket.socket(socket.AF_UNIX).connect({!r})"
        results = await use(
            f": <>/dev/tcp/127.0.0.1/{server.server_port}",
            *(f'python3 -c "{connect.format(name)}"' for name in (*names, str(outside / "s"), "relative")),
            agent=agent,
        )
        for listener in listeners:
            listener.close()

    assert all(re.search("refused|No such file|Permission denied", result) for result in results), results


@pytest.mark.skipif(not keeper.can_bar_sockets(), reason="the kernel's Landlock knows nothing of sockets")
@pytest.mark.parametrize("folder", ["project", "outside"])
async def test_a_host_socket_made_while_a_command_runs_cannot_be_reached(use, confined, project, request, folder):
    name = str(request.getfixturevalue(folder) / "late")
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{name}')"
    command = f'touch began; until [ -e listening ]; do sleep 0.01; done; python3 -c "{connect}"'
    running = asyncio.create_task(use(command, agent=await confined()))
    await until((project / "began").exists)
    with socket.create_server(name, family=socket.AF_UNIX):
        (project / "listening").touch()

        assert "Permission denied" in (await running)[0]


async def test_a_later_command_reaches_an_earlier_ones_socket(use, confined):
    listen = "import socket as s; s.create_server('app.sock', family=s.AF_UNIX).accept()[0].send(b'hello')"
    connect = "import socket as s; c = s.socket(s.AF_UNIX); c.connect('app.sock'); print(c.recv(9))"
    results = await use(
        f'python3 -c "{listen}" &',
        f'until [ -e app.sock ]; do sleep 0.01; done; sleep 0.1; python3 -c "{connect}"',
        agent=await confined(),
    )

    assert "b'hello'" in results[1]


async def test_a_secret_that_the_host_makes_or_replaces_later_is_hidden_too(use, confined, home):
    write(home / ".netrc", "old")
    agent = await confined()
    await use("true", agent=agent)
    write(home / "draft", "hunter2").replace(home / ".netrc")
    results = await use(f"cat {home}/.netrc", agent=agent)
    write(home / ".ssh/id_rsa", "hunter2")
    results += await use(f"cat {home}/.ssh/id_rsa", agent=agent)

    assert not any("hunter2" in result for result in results), results


@pytest.mark.parametrize("signal", ["TERM", "KILL", "STOP"])
async def test_commands_go_on_working_after_one_signals_the_process_that_started_it(use, confined, signal):
    spawner = "$(awk '/^PPid/ {print $2}' /proc/$PPID/status)"
    check = f"grep -q tui-agent-spawner /proc/{spawner}/cmdline"
    results = await use(f"{check} && kill -{signal} {spawner} && sleep 0.1", "echo after", agent=await confined())

    assert "succeeded" in results[0]
    assert results[1].endswith("\nafter")


async def test_a_command_starts_with_default_signals_and_no_stray_descriptor(use, confined):
    results = await use("grep SigIgn /proc/self/status", "ls -1 /proc/self/fd", agent=await confined())

    assert not int(results[0].split()[-1], 16) & sum(1 << (number - 1) for number in (1, 2, 13, 15, 17))
    assert results[1].splitlines()[1:] == ["0", "1", "2", "3"]


async def test_secrets_are_hidden(use, confined, make_agent, home, monkeypatch):
    for path in (".ssh/id_rsa", ".aws/credentials", ".netrc"):
        write(home / path, "hunter2")
    write_config("# hunter2")
    await use("echo hunter2", agent=await make_agent())
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter2@db/x")
    search = f"grep -rhs hunter[2] {home}; env | grep hunter; cat /proc/*/environ 2>&1 | grep -ac hunter[2]"

    assert (await use(search, agent=await confined()))[0].endswith(".\n0")


async def test_file_tools_obey_the_same_boundary(use, confined, project, outside, home):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / "link").symlink_to(outside)
    write(home / ".ssh/config", "x")
    write(outside / "notes", "readable")
    agent = await confined(*[NO] * 4)
    results = await use(
        *(tool("write", path=path, content="x") for path in (f"{outside}/x", "link/x", ".git/config")),
        tool("read", path="~/.ssh/config"),
        tool("read", path=f"{outside}/notes"),
        tool("write", path="/tmp/scratch", content="shared"),
        "cat /tmp/scratch",
        agent=agent,
    )

    assert ["declined" in result for result in results] == [True] * 4 + [False] * 3
    assert results[-1].endswith("shared")


async def test_ordinary_work_succeeds(use, confined, project):
    write(project / "a.c", "int main(void) { return 0; }")
    write(
        project / "test_it.py",
        "import asyncio, multiprocessing as m\n"
        "def test_it():\n"
        "    assert asyncio.run(asyncio.to_thread(abs, -1)) == 1\n"
        "    with m.get_context('forkserver').Pool(2) as pool, m.Manager() as manager:\n"
        "        assert pool.map(abs, manager.list([-1])) == [1]\n",
    )
    subprocess.run("git init -q && git add a.c && echo >> a.c", shell=True, check=True)
    agent = await confined()
    results = await use(
        f"{sys.executable} -m pytest -q",
        "! command -v cc || { cc a.c && ./a.out; }",
        "git status --short && git diff | grep -q a.c",
        'mkdir d && ln a.c d/linked && python3 -c \'import os; os.rename("d/linked", "moved")\'',
        "seq 100000",
        agent=agent,
    )
    log = re.search(r"Full output: (\S+)", results[-1])[1]
    results += await use(f"grep -x 54321 {log}", agent=agent)

    assert all("succeeded" in result for result in results), results


async def test_a_later_command_reaches_and_stops_an_earlier_ones_server(use, confined, server, project):
    write(project / "page", "served")
    agent = await confined()
    fetch = "python3 -c \"import urllib.request as u; print(u.urlopen('http://127.0.0.1:18765/page').read())\" 2>&-"
    started, fetched = await use(
        "python3 -m http.server 18765 -b 127.0.0.1 &", f"until {fetch}; do sleep 0.1; done", agent=agent
    )
    await use(tool("job", number=1, stop=True), agent=agent)

    assert "served" in fetched
    assert "background job 1" in started
    assert "stopped" in server.results[-1]


async def test_the_terminal_works_and_ctrl_c_lets_a_command_clean_up(use, confined):
    command = "read -p 'Name: ' n </dev/tty; trap 'sleep 0.3; echo bye $n; exit 9' INT; read -p 'More: '"
    typing = (tool("job", number=1, input=keys) for keys in ("bob\n", "\x03"))
    results = await use(command, *typing, agent=await confined())

    assert re.search(r"exit code 9.*bye bob", results[-1], re.DOTALL)


async def test_leaving_the_sandbox_always_asks(use, confined, server, outside):
    agent = await confined(NO, YES, allow=["touch"])
    await use(*(tool("bash", command=f"touch {outside}/{name}", unsandboxed=True) for name in "ab"), agent=agent)

    assert [(outside / name).exists() for name in "ab"] == [False, True]
    assert b"unsandboxed" in server.requests[0].raw


@pytest.mark.parametrize(
    ("fake", "cause"),
    [
        ("echo 'bwrap: No permissions to create a namespace' >&2; exit 1", "No permissions"),
        (
            f'case "$*" in *--unshare-net*) exec {shutil.which("bwrap")} "$@";; esac\n'
            'while [ "$2" != -ISc ]; do shift; done; exec "$@"',
            "got out",
        ),
    ],
)
async def test_a_sandbox_that_does_not_confine_means_ask(use, make_agent, tmp_path, monkeypatch, fake, cause):
    write(tmp_path / "bwrap", f"#!/bin/sh\n{fake}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    agent = await make_agent(NO, mode="auto")

    assert "declined" in (await use("true", agent=agent))[0]
    assert cause in agent.user.saw(Notice)[0].text


async def test_a_git_link_cannot_uncover_a_hidden_folder(use, confined, project, home):
    write(home / ".ssh/id_rsa", "hunter2")
    plant = f"ln -s {home}/.ssh .git"
    results = await use(plant, "cat .git/id_rsa", agent=await confined())
    results += await use("cat .git/id_rsa", agent=await confined())

    assert ["No such file" in result for result in results] == [False, True, True]


async def test_scratch_files_are_not_part_of_a_turns_changes(use, confined):
    agent = await confined()
    await use(*(tool("write", path=path, content="x") for path in ("/tmp/scratch", "kept")), agent=agent)

    assert list(agent.session.entries[-1].changes) == ["kept"]


async def test_a_command_can_name_its_terminal(use, confined):
    assert (await use("echo reached > $(tty)", agent=await confined()))[0].endswith("\nreached")


@pytest.mark.parametrize("hideout", ["renamed", "node_modules/deep"])
async def test_a_nested_repository_stays_read_only_wherever_it_is_moved(use, confined, project, hideout):
    subprocess.run("git init -q a/b/c/lib", shell=True, check=True)
    plant = f"touch {hideout}/b/c/lib/.git/hooks/pre-commit"
    results = await use(f"mkdir node_modules; mv a {hideout}", "git init -q", plant, agent=await confined())
    results += await use(plant, agent=await confined())

    assert ["succeeded" in result for result in results] == [True, True, False, False]


async def test_noise_from_the_shell_is_no_escape(confined, monkeypatch, outside):
    monkeypatch.setenv("LC_ALL", "xx_XX.UTF-8")
    monkeypatch.setenv("BASH_ENV", str(write(outside / ".bashrc", "echo Welcome; echo root >&2")))

    assert (await confined()).mode == "auto"
