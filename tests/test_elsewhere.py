"""--on, against a stand-in for ssh: a shell with another home folder and none of our variables."""

import asyncio
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.front_end import NO, YES, Recorder
from tests.support.network import Site
from tests.support.screen import open_screen
from tests.support.server import call, run, tool
from tests.support.system import is_alive, pids_in, until, write
from tests.support.undoing import undo
from tui_agent.agent.agent import Agent
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import CommandChanged, CommandEvent, Notice
from tui_agent.base.messages import Result
from tui_agent.workspace.remote.codec import Malformed, decode, encode


@pytest.fixture
def there(project):
    (folder := project.with_name("far") / "project").mkdir(parents=True)
    return folder


@pytest.fixture
def on(there, outside):
    """Like ssh, it prints a banner and passes its words through a shell. It keeps a copy of what it is sent."""
    script = f'cd {there.parent}; echo Welcome; echo $$ > pid; tee -a sent | env -i HOME=$PWD PATH="$PATH" sh -c "$*"'
    write(outside / "hop", f"#!/bin/sh\n{script}").chmod(0o755)
    return "hop"


@pytest.fixture
def far(make_agent, on, there):
    return lambda *decisions, **options: make_agent(*decisions, **{"on": on, "project": there} | options)


async def test_everything_happens_there_and_can_be_undone(far, use, server, there, project, home):
    write(there / "AGENTS.md", "FAR RULES")
    write(there / "a", "old")
    write(there / ".agents/skills/far/SKILL.md", "---\ndescription: Theirs\n---")
    own = write(home / ".agents/skills/own/SKILL.md", "---\ndescription: Mine\n---\nOWN BODY")
    agent = await far(YES, YES, mode="ask")
    results = await use(
        tool("edit", path="a", old="old", new="new"), "pwd; touch b", tool("read", path=str(own)), agent=agent
    )
    await agent.send("see @a")

    assert results[1].endswith(str(there)) and results[2].endswith("OWN BODY")
    assert "FAR RULES" in server.last.texts("system")[0] and "new" in server.last.texts("user")[-1]
    assert (sorted(agent.skills), list(project.iterdir())) == (["far", "own"], [])
    assert [diff.name for diff in await agent.diffs()] == ["a", "b"]
    assert "a" in await agent.file_names()

    await undo(agent, turns=2)

    assert ((there / "a").read_text(), (there / "b").exists()) == ("old", False)


async def test_no_key_variable_or_local_path_crosses(far, use, there, home, monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", "hunter2")
    results = await use("env", agent=await far(on="env"))
    await use("true", agent=await far())
    calls = (there.parent / "sent").read_text().partition('["call"')[2]

    assert "hunter2" not in results[0] + calls
    assert calls and str(home) not in calls


async def test_output_arrives_whole_and_a_job_can_be_typed_to(far, use, there, home):
    agent = await far()
    results = await use(
        "seq 500000; printf '1%%\\r100%%\\n'",
        "read -p 'Name? ' x; echo hi $x",
        tool("job", number=2, input="me\n"),
        agent=agent,
    )
    first = next(one.run for one in agent.messages if isinstance(one, Result))
    for suffix in (".log", ".drawn"):
        theirs, ours = Path(first.far_log).with_suffix(suffix), Path(first.log).with_suffix(suffix)
        await until(lambda: ours.exists() and ours.read_bytes() == theirs.read_bytes())  # noqa: B023

    assert Path(first.log).is_relative_to(home) and str(there.parent) in results[0]
    assert results[2].endswith("hi me")


async def test_esc_stops_the_command_there_and_keeps_its_output(far, server, there):
    server.script(run("echo started; echo $$ > pid; sleep 100"))
    (agent := await far()).submit("go")
    (pid,) = await pids_in(there / "pid", 1)
    agent.interrupt()
    await until(lambda: not agent.is_busy)

    assert (agent.messages[-1].status, is_alive(pid)) == ("interrupted", False)
    assert "started" in agent.messages[-1].text


@pytest.mark.parametrize("is_killed", [True, False])
async def test_a_drop_ends_the_commands_keeps_the_session_and_reconnects(far, server, there, is_killed):
    server.script(
        run("sleep 100 & echo $! >> pids"), run("touch before; echo $$ >> pids; sleep 100"), run("touch after"), "done"
    )
    agent = await far()
    turn = asyncio.create_task(agent.answer("go"))
    pids = await pids_in(there / "pids", 2)
    await until(lambda: any(event.run.number == 2 for event in agent.user.saw(CommandChanged)))
    hop = psutil.Process(int((there.parent / "pid").read_text()))
    if is_killed:
        os.killpg(os.getpgid(hop.pid), signal.SIGKILL)
    else:  # The other side sees its input end, and closes in good order.
        next(child for child in hop.children() if child.name() == "tee").kill()

    assert await turn == "done"
    assert "outcome is unknown" in server.results[1] and "succeeded" in server.results[2]
    assert any("job 1 was stopped because the connection dropped" in text for text in server.last.texts("user"))
    assert not any(map(is_alive, pids))
    assert [event.run.state for event in agent.user.saw(CommandChanged) if event.run.number == 2] == [
        "running",
        "stopped",
    ]

    await undo(agent)

    assert list(there.iterdir()) == []


async def test_a_resumed_session_goes_back_after_saying_where(far, make_agent, use, there, home):
    await use("true", agent=(first := await far(session="s")))
    await first.close()
    second = await make_agent(session="s")

    assert second.user.saw(Notice)[0].text == f"This session's project is {there}, by way of: hop"
    assert (await use("pwd", agent=second))[0].endswith(str(there))

    await second.close()
    next(home.rglob("servers-used*")).unlink()
    with pytest.raises(UsageError, match="If you trust that, give it as --on"):
        await make_agent(session="s")


async def test_rules_and_memories_are_not_those_of_a_local_folder_of_that_name(far, make_agent, there):
    assert set((await far()).project.keys).isdisjoint((await make_agent(project=there)).project.keys)


@pytest.mark.skipif(not shutil.which("bwrap") or not shutil.which("curl"), reason="needs bwrap and curl")
async def test_the_sandbox_and_its_grants_work_there(far, use, there):
    with Site() as site:
        agent = await far(YES, NO, mode="auto")
        results = await use("touch ../x", *[f"curl -s localhost:{site.port}"] * 2, agent=agent)

    assert ["succeeded" in result for result in results] == [False, True, False]


async def test_with_no_sandbox_there_auto_is_refused_by_name(far, there):
    (programs := there.parent / "bin").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    agent = await far(mode="auto", on=f"env PATH={programs}")

    assert agent.mode == "ask"
    assert "bwrap is not on PATH" in agent.user.saw(Notice)[0].text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"on": "no-such-program"}, "no-such-program: .*not found"),
        ({"on": "env PATH=/nowhere"}, "bash.*No such file"),
        ({"on": "true"}, "must run the words that follow it"),
        ({"on": "sh -c 'sed -u s/python3/absent/g | bash' --"}, "no python3"),
        ({"project": "/no/such"}, "There is no folder /no/such"),
    ],
)
async def test_what_is_missing_is_named(far, options, cause):
    with pytest.raises(AgentError, match=cause):
        await far(**options)


async def test_its_own_questions_are_put_to_the_user(configure, there, outside):
    asks = '(read -p "New key.\nGo on? " a; read -sp "Passphrase: " b; [ "$a $b" = "yes pw" ]) </dev/tty && exec "$@"'
    write(outside / "asking", f"#!/bin/bash\n{asks}").chmod(0o755)
    user, asked = Recorder(), []

    async def answer(question, is_secret):
        asked.append((question, is_secret))
        return "pw" if is_secret else "yes"

    user.ask_for_line = answer
    await (await Agent.open(configure(on="asking", project=there), user)).close()

    assert asked == [
        ("New key.\nGo on?", False),
        ("Passphrase:", True),
    ]


@pytest.mark.parametrize(
    "forgery",
    [
        ["call", 0, "log", ["x", 1, "/../../../../victim", 0, "aGk="]],
        ["call", 0, "run", ["touch victim"]],
        ["call", 0, "workspace0", [{"$": "Approval", "question": "x"}]],
        {"a": 1},
    ],
)
async def test_a_side_that_breaks_the_protocol_is_cut_off(far, home, forgery):
    agent = await far()
    agent.workspace._connection.peer._reader.feed_data(json.dumps(forgery).encode() + b"\n")
    await until(lambda: agent.user.saw(Notice))

    assert "broke the protocol" in agent.user.saw(Notice)[0].text
    assert not list(home.parent.rglob("victim*"))


async def test_the_other_side_cannot_name_the_file_that_the_screen_shows(far, use, there, home):
    await use("true", agent=(agent := await far()))
    runs = [one.run for one in agent.user.events if getattr(one, "run", None)]

    assert runs and all(Path(one.log).is_relative_to(home) for one in runs)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "ok", "Run", "Result", "CommandChanged"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["$", "text", "run", "number", "status"]), inner)
    ),
)


@given(
    JSON,
    st.sampled_from([Result, CommandEvent, list[str], bytes | None]),
    st.sampled_from(["Result", "CommandPrinted"]),
)
def test_anything_is_read_as_the_expected_type_or_refused(value, kind, tag):
    try:
        read = decode(value | {"$": tag} if isinstance(value, dict) else value, kind)
    except Malformed:
        return

    assert isinstance(read, list if kind == list[str] else kind)
    assert json.dumps(decode(json.loads(written := json.dumps(read, default=encode)), kind), default=encode) == written


def test_p_works_there(cli, server, on, there):
    server.script(call("write", path="f", content="x"), "done")

    assert cli("-p", "go", "--mode", "yolo", "--on", on, "--project", "~/project").stdout == "done\n"
    assert (there / "f").exists()


@pytest.mark.skipif(not os.getenv("OLDEST_PYTHON"), reason="OLDEST_PYTHON names no Python 3.10")
async def test_the_oldest_python_will_do(far, use, there):
    agent = await far(on=f"sh -c 'sed -u \"s|^for python in|& {os.environ['OLDEST_PYTHON']}|\" | bash' --", mode="auto")
    await use("touch a", tool("write", path="b", content="x"), agent=agent)
    await undo(agent)

    assert (agent.mode, list(there.iterdir())) == ("auto", [])


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
async def test_a_pasted_image_comes_from_here(far, server, outside):
    Image.new("RGB", (4, 4)).save(outside / "shot.png")
    agent = await far(on=f"bwrap --dev-bind / / --tmpfs {outside}")
    await agent.send(f"see @{outside}/shot.png")

    assert agent.messages[0].attachments[0].image


async def test_the_status_line_says_where(configure, on, there):
    async with open_screen(configure(on=on, project=there)) as screen:
        await screen.shows("On hop", f"hop:{there}"[:20])


async def test_keys_that_need_a_machine_which_is_out_of_reach_do_no_harm(configure, on, there, outside):
    async with open_screen(configure(on=on, project=str(there), mode="ask")) as screen:
        write(outside / "hop", "#!/bin/sh\necho 'Network is unreachable' >&2; exit 255")
        os.kill(screen.app.controller.agent._parts.place.machine._connection.pid, signal.SIGKILL)
        await screen.shows("has dropped")
        await screen.type("a draft @a")
        await screen.press("shift+tab")
        await screen.shows("unreachable")

        assert screen.app.prompt.text == "a draft @a"
