import asyncio
import errno
import itertools
import json
import os
import random
import resource
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.server import APIS, ModelServer, Raw, Say, run
from tests.support.system import until, write, write_config
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Notice
from tui_agent.base.messages import User
from tui_agent.context.view import sendable, view_of
from tui_agent.sessions import session as session_module
from tui_agent.sessions.session import Session


@pytest.mark.parametrize("api", APIS)
async def test_a_resumed_session_sends_the_same_bytes(make_agent, server, api):
    server.script(Say("Looking\u2028here", ["echo é"], reasoning="Hmm"), "first")
    first = await make_agent(session="work", api=api)
    await first.send("one")
    await first.close()
    write_config("Another prompt", "system.md")
    await (await make_agent(session="work", api=api)).send("two")

    assert server.last.raw.startswith(server.requests[1].raw.removesuffix(b"]}"))
    assert server.last.texts("user") == ["one", "two"]


def test_the_file_is_private_and_versioned(cli, tmp_path):
    cli("--session", "work", "-p", "go", AGENT_SESSIONS_DIR=str(tmp_path / "kept"))
    path = tmp_path / "kept/work.jsonl"

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(path.read_text().splitlines()[0])["version"] == 2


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
    first = await make_agent(session="work")
    with pytest.raises(AgentError):
        await first.send("hello")
    await first.close()
    await (await make_agent(session="work")).send("hello")

    assert server.last.texts("user") == ["hello"]


async def test_a_torn_line_is_survived_and_an_open_call_is_not_run_again(make_agent, server, project):
    server.script(run("echo x >> count"))
    first = await make_agent(session="work")
    await first.send("go")
    await first.close()
    lines = first.session.path.read_text().splitlines(keepends=True)
    first.session.path.write_text("".join(lines[:5]) + lines[5][:20])
    await (await make_agent(session="work")).send("again")

    assert "may or may not have run" in server.results[0]
    assert (project / "count").read_text() == "x\n"
    assert all(map(json.loads, first.session.path.read_text().splitlines()))


def test_two_processes_cannot_hold_one_session(tmp_path, project):
    first, early = Session(tmp_path, "work", str(project)), Session(tmp_path, "work", str(project))
    first.append(User("mine"))

    with pytest.raises(UsageError, match="open in another"):
        Session(tmp_path, "work", str(project))
    first.close()
    with pytest.raises(AgentError):
        early.append(User("theirs"))
    assert [message.text for message in Session(tmp_path, "work", str(project)).messages] == ["mine"]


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
        Session(tmp_path, "work", str(project))
    assert path.read_text() == content


def test_an_unwritable_folder_is_a_clear_error(cli, tmp_path):
    done = cli("-p", "go", AGENT_SESSIONS_DIR=str(write(tmp_path / "file", "") / "inside"))

    assert done.returncode == 1
    assert "Cannot save the session" in done.stderr
    assert "Traceback" not in done.stderr


async def test_a_plain_array_of_messages_opens_and_is_left_untouched(make_agent, server, configure):
    call = {"id": "c1", "type": "function", "function": {"name": "sh", "arguments": '{"command": "ls"}'}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "list"}]},
        {"role": "assistant", "content": None, "tool_calls": [call, call | {"id": "c2"}]},
        {"role": "tool", "tool_call_id": "c1", "content": "a.txt"},
        {"role": "assistant", "content": "One file."},
    ]
    path = write(configure().sessions_dir / "old.json", content := "\ufeff" + json.dumps(messages))
    await (await make_agent(session="old")).send("thanks")

    assert server.last.texts("system") + server.last.texts("user") == ["Be brief.", "list", "thanks"]
    assert server.results == ["a.txt", "No result was recorded."]
    assert path.read_text() == content


async def test_kill_9_at_any_moment_loses_nothing_and_repeats_nothing(server, project):
    rng, commands = random.Random(9), itertools.count()
    server.answer = lambda _: run(f"echo {next(commands)} >> ran", f"echo {next(commands)} >> ran")
    command = [sys.executable, "-m", "tui_agent", "--url", server.url, "--mode", "yolo", "--session", "w", "-p", "go"]
    for _ in range(8):
        known = len(server.requests)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            await until(lambda: len(server.requests) > known)  # noqa: B023
            await asyncio.sleep(rng.uniform(0, 0.08))
            process.kill()

    ran = (project / "ran").read_text().split()
    assert len(ran) == len(set(ran))
    assert all(after.raw.startswith(before.raw[:-2]) for before, after in itertools.pairwise(server.requests))


def test_a_full_disk_is_a_clear_error_and_leaves_the_file_whole(tmp_path, project):
    session = Session(tmp_path, "work", str(project))
    session.append(User("kept"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(AgentError, match="Free some space"):
            session.append(User("x" * 2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    session.append(User("later"))
    session.close()

    assert [message.text for message in Session(tmp_path, "work", str(project)).messages] == ["kept", "later"]


SAMPLE = Path(__file__).with_name("recordings") / "session-v1.jsonl"


async def test_a_session_stored_in_version_1_opens_whole(make_agent, server, configure):
    write(configure().sessions_dir / "old.jsonl", SAMPLE.read_bytes())
    agent = await make_agent(session="old")
    await agent.send("next")

    assert [message.type for message in agent.session.messages[:-2]] == [
        *("user", "reply", "result", "result", "reply"),
        *("user", "reply"),
    ]
    assert server.last.texts("user") == ["Raise the port.", "Thanks.", "next"]
    assert "Output removed" in server.results[0]


@given(st.data())
def test_a_damaged_file_opens_or_is_a_clear_error(data):
    content = bytearray(SAMPLE.read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 300))] = data.draw(
            st.sampled_from([b"", b"\n", b"9", b"-", b'"', b"\xff"])
        )
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "x.jsonl"), bytes(content))
        try:
            session = Session(Path(folder), "x", str(Path(folder)))
        except UsageError as error:
            assert str(path) in str(error)
        else:
            session.close()
            assert sendable(view_of(session))


async def test_the_nulls_that_a_failed_request_leaves_in_an_imported_file_are_skipped(make_agent, server, configure):
    write(configure().sessions_dir / "old.json", '[{"role": "user", "content": "one"}, null, null]')
    await (await make_agent(session="old")).send("two")

    assert server.last.texts("user") == ["one", "two"]


@pytest.mark.parametrize(("left_in", "comes_back_in"), [("auto", "auto"), ("yolo", "ask")])
async def test_the_model_effort_key_and_mode_come_back(
    make_agent, confined, server, monkeypatch, left_in, comes_back_in
):
    monkeypatch.setenv("AGENT_API_KEY", "sk-loose")
    first = await make_agent(session="work", model="picked", effort="high")
    await first.send("one")
    await first.set_mode(left_in)
    await first.close()
    second = await make_agent(session="work", url=None, mode=None)
    await second.send("two")
    await second.close()
    assert (server.last.body["model"], server.last.body["reasoning_effort"], second.mode) == (
        "picked",
        "high",
        comes_back_in,
    )
    assert server.last.headers["authorization"] == "Bearer sk-loose"
    third = await make_agent(session="work", url=None, mode="ask", effort="low")

    assert (third.mode, third.endpoint.effort, third.endpoint.model) == ("ask", "low", "picked")


@pytest.mark.parametrize("is_known", [True, False])
async def test_a_session_file_alone_sends_no_key_to_another_host(make_agent, server, monkeypatch, is_known):
    with ModelServer() as other:
        if is_known:
            await (await make_agent(url=other.url)).send("with no key")
        monkeypatch.setenv("AGENT_API_KEY", "sk-loose")
        first = await make_agent(session="work")
        await first.send("one")
        await first.close()
        first.session.path.write_text(first.session.path.read_text().replace(server.url, other.url))
        second = await make_agent(session="work", url=None)

    assert (second.endpoint.url, second.endpoint.key) == (other.url if is_known else "", "")


async def test_on_the_screen_continue_skips_runs_of_p(make_agent, cli):
    first = await make_agent(session="mine")
    await first.send("one")
    await first.close()
    cli("-p", "a script's")

    assert (await make_agent(continue_last=True)).session_name == "mine"


@pytest.mark.parametrize("room", [600, 0])
async def test_a_command_that_ran_is_not_recorded_as_not_run_after_a_full_disk(make_agent, server, monkeypatch, room):
    server.script(run("seq 900", "echo never"))
    agent, append = await make_agent(), session_module.write_all

    def nearly_full(descriptor, data):
        if b'"type":"result"' in data and len(data) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        append(descriptor, data)

    with monkeypatch.context() as patch, pytest.raises(AgentError, match="Free some space"):
        patch.setattr(session_module, "write_all", nearly_full)
        await agent.send("go")
    await agent.send("and?")

    assert [result[:17] for result in server.results] == ["Command succeeded", "Not run: the turn"]


@pytest.mark.parametrize("side", [300, 700])
async def test_a_session_that_begins_with_a_screenshot_is_listed_and_continued(make_agent, project, side):
    Image.frombytes("RGB", (side, side), random.Random(0).randbytes(side * side * 3)).save(project / "shot.png")
    for text in ("older", title := 'Why is "it" réd? @shot.png'):
        await (agent := await make_agent()).send(text)
        await agent.close()
    agent = await make_agent(continue_last=True)

    assert (agent.title, [one.title for one in await agent.library().find("", 9)]) == (title, [title, "older"])


async def test_deleting_a_session_deletes_its_output_unless_a_fork_shares_it(use, make_agent):
    await use("echo LOG$((1 + 1))", agent=(agent := await make_agent()))
    fork, log = await agent.fork(4), Path(agent.messages[2].run.log)
    kept = []
    for one in (agent, fork):
        await one.close()
        await one.library().delete(one.session_name)
        kept.append(log.exists())

    assert kept == [True, False]


async def test_a_session_of_another_folder_says_how_to_get_back_there(make_agent, project):
    (other := project / "other").mkdir()
    await (agent := await make_agent(project=other, session="s")).send("hi")
    await agent.close()

    assert agent.options_to_resume()[:4] == ["--session", "s", "--project", str(other)]
    assert f"last worked in {other}" in (await make_agent(session="s")).user.saw(Notice)[0].text
