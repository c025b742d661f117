"""What runs in a task's container, here without one."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from importlib.metadata import requires

import psutil
import pytest

from tests.support.server import call, refusal, run
from tests.support.system import is_alive, pids_in, until, write
from tui_agent.harbor import trial, wheel


@pytest.fixture
def begin(server, tmp_path):
    def start(instruction="go", **options):
        command = [sys.executable, "-I", "-m", trial.__name__, tmp_path, json.dumps({"url": server.url} | options)]
        with write(tmp_path / "instruction", instruction).open() as file:
            return subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return start


def outcome(process):
    return process.communicate(timeout=60)[0], process.returncode


def test_the_instruction_is_only_text_and_nothing_asks(begin, server, project, tmp_path):
    write(project / "secret", "private")
    server.script(run("touch made"), "All done.")

    assert outcome(begin("/undo @secret $(id) 'é")) == ("", 0)
    assert (server.last.texts("user"), (project / "made").exists()) == (["/undo @secret $(id) 'é"], True)
    assert "$ touch made" in (log := (tmp_path / trial.LOG).read_text()) and log.endswith("All done.\n")


async def test_a_job_outlasts_the_turn_and_the_agent_ends_with_it(begin, server, project):
    server.script(call("bash", command="echo $$ > pids; until [ -e end ]; do sleep 0.02; done", background=True))
    assert outcome(begin()) == ("", 0)
    (job,) = await pids_in(project / "pids", 1)
    family = [job, *(one.pid for one in psutil.Process(job).parents() if trial.__name__ in one.cmdline())]

    assert len(family) == 2 and all(map(is_alive, family))
    write(project / "end", "")
    await until(lambda: not any(map(is_alive, family)))


async def test_an_interrupt_ends_the_turn_and_its_command(begin, server, project, tmp_path):
    server.script(run("echo $$ > pids; sleep 100"))
    process = begin()
    (command,) = await pids_in(project / "pids", 1)
    os.kill(int((tmp_path / trial.PID).read_text()), signal.SIGINT)

    assert (outcome(process), is_alive(command), len(server.requests)) == (("", 0), False, 1)
    assert not (tmp_path / trial.PID).exists()


def test_a_failure_is_told_to_harbor_and_running_out_of_rounds_is_none(begin, server):
    server.script(run("true"), refusal("Incorrect API key provided", 401))

    assert outcome(begin(max_iter=1)) == ("", 0)
    text, code = outcome(begin())
    assert (code, "Incorrect API key provided" in text, text.count("\n")) == (1, True, 1)
    assert outcome(begin(effort="wild"))[0].startswith("tui-agent: --effort must be one of")


def test_the_wheel_installs_and_names_what_it_needs(tmp_path):
    packed, target = wheel.pack(tmp_path), tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "-t", target, packed], check=True
    )
    script = "import tui_agent.harbor.trial as t, importlib.metadata as m; print(t.__file__, m.requires('tui-agent'))"
    done = subprocess.run([sys.executable, "-c", script], cwd=target, capture_output=True, text=True)

    assert done.stdout == f"{target}/tui_agent/harbor/trial.py {requires('tui-agent')}\n"
    assert not [name for name in zipfile.ZipFile(packed).namelist() if name.endswith(".pyc")]
