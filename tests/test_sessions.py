import json
import os
import stat

import pytest

from tests.support.server import APIS, Raw, Say, run
from tests.support.system import write, write_config
from tui_agent.errors import AgentError, UsageError
from tui_agent.messages import User
from tui_agent.sessions import Session


@pytest.mark.parametrize("api", APIS)
async def test_a_resumed_session_sends_the_same_bytes(make_agent, server, api):
    server.script(Say("Looking\u2028here", ["echo é"], reasoning="Hmm"), "first")
    first = make_agent(session="work", api=api)
    await first.send("one")
    await first.close()
    write_config("Another prompt", "system.md")
    await make_agent(session="work", api=api).send("two")

    assert server.last.raw.startswith(server.requests[1].raw.removesuffix(b"]}"))
    assert server.last.texts("user") == ["one", "two"]


def test_the_file_is_private_and_versioned(cli, tmp_path):
    cli("--session", "work", "-p", "go", AGENT_SESSIONS_DIR=str(tmp_path / "kept"))
    path = tmp_path / "kept/work.jsonl"

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text().splitlines()[0])["version"] == 1


def test_continue_takes_the_last_session_of_this_project(cli, server, project, tmp_path):
    cli("-p", "older")
    cli("-p", "newer")
    os.chdir(tmp_path)
    cli("-p", "elsewhere")
    os.chdir(project)
    cli("-c", "-p", "again")

    assert server.last.texts("user") == ["newer", "again"]


async def test_a_message_that_got_no_reply_is_not_sent_twice(make_agent, server):
    server.script(Raw({"error": "no"}, 400))
    first = make_agent(session="work")
    with pytest.raises(AgentError):
        await first.send("hello")
    await first.close()
    await make_agent(session="work").send("hello")

    assert server.last.texts("user") == ["hello"]


async def test_a_torn_line_is_survived_and_an_open_call_is_not_run_again(make_agent, server, project):
    server.script(run("echo x >> count"))
    first = make_agent(session="work")
    await first.send("go")
    await first.close()
    lines = first.session.path.read_text().splitlines(keepends=True)
    first.session.path.write_text("".join(lines[:-2]) + lines[-2][:20])
    await make_agent(session="work").send("again")

    assert "may or may not have run" in server.results[0]
    assert (project / "count").read_text() == "x\n"
    assert all(map(json.loads, first.session.path.read_text().splitlines()))


def test_two_processes_cannot_hold_one_session(tmp_path, project):
    first, early = Session(tmp_path, "work", project), Session(tmp_path, "work", project)
    first.append(User("mine"))

    with pytest.raises(UsageError, match="open in another"):
        Session(tmp_path, "work", project)
    first.close()
    with pytest.raises(AgentError):
        early.append(User("theirs"))
    assert [message.text for message in Session(tmp_path, "work", project).messages] == ["mine"]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('{"type":"session","version":99}\n', "format version 99"),
        ("notes\n", "not a tui-agent session"),
        ("notes with no newline", "not a tui-agent session"),
        ('{"id":"a","project":"/","created":"","version":1}\n{"type":"user"}\n', "Line 2"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(tmp_path, project, content, advice):
    path = write(tmp_path / "work.jsonl", content)

    with pytest.raises(UsageError, match=advice):
        Session(tmp_path, "work", project)
    assert path.read_text() == content


def test_an_unwritable_folder_is_a_clear_error(cli, tmp_path):
    done = cli("-p", "go", AGENT_SESSIONS_DIR=str(write(tmp_path / "file", "") / "inside"))

    assert done.returncode == 1
    assert "Cannot save the session" in done.stderr
    assert "Traceback" not in done.stderr
