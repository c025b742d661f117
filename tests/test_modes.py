"""From ask to auto in one answer, edits that are approved together, and plan mode."""

import shutil
import subprocess

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import run, tool
from tests.support.system import GIT_INIT, until, write
from tui_agent.base.events import Decision

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
TO_AUTO = Decision(True, takes_auto=True)


@needs_sandbox
async def test_one_answer_runs_this_in_the_sandbox_and_goes_on_there(use, make_agent, server, outside):
    agent = await make_agent(TO_AUTO, mode="ask")
    await use(f"touch {outside}/x", "touch inside", tool("write", path="f", content="x"), agent=agent)

    assert (agent.mode, [request.offers_auto for request in agent.user.asked]) == ("auto", [True])
    assert ["Read-only" in result for result in server.results] == [True, False, False]
    assert "sandbox" in server.last.texts("user")[-1]


async def test_with_no_sandbox_that_answer_runs_nothing(use, make_agent, project, tmp_path, monkeypatch):
    write(tmp_path / "bwrap", "#!/bin/sh\nexit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    await use("touch ran", agent=(agent := await make_agent(TO_AUTO, NO, mode="ask")))

    assert (agent.mode, len(agent.user.asked), (project / "ran").exists()) == ("ask", 2, False)


async def test_the_edits_of_a_reply_are_one_question_in_which_a_file_can_be_declined(use, make_agent, project):
    for name in "abc":
        write(project / name, "1\n2\n")
    agent = await make_agent(Decision(True, toggled=frozenset({1})), mode="ask")
    results = await use(
        tool("edit", path="a", old="1", new="one"),
        tool("edit", path="b", old="1", new="one"),
        tool("edit", path="c", old="absent", new="x"),
        tool("read", path="c"),
        tool("edit", path="a", old="one\n2", new="one\ntwo"),
        tool("edit", path="b", old="2", new="two"),
        tool("write", path="src/d", content="new"),
        agent=agent,
    )
    (request,) = agent.user.asked

    assert [(choice.label, choice.note) for choice in request.choices] == [("a", ""), ("b", ""), ("src/d", "new")]
    assert "-1\n-2\n+one\n+two" in request.choices[0].diff
    assert [result[:8] for result in results] == [
        "Edited a",
        "The user",
        "`old` is",
        "1\n2\n",
        "Edited a",
        "The user",
        "Wrote sr",
    ]
    assert [(project / name).read_text() for name in ("a", "b", "src/d")] == ["one\ntwo\n", "1\n2\n", "new"]


async def test_an_edit_that_turns_out_otherwise_than_was_shown_is_asked_again(use, make_agent, project):
    agent = await make_agent(YES, NO, mode="ask", allow=["cp"])
    await use(tool("write", path="a", content="a"), "cp a b", tool("write", path="b", content="b"), agent=agent)

    assert [request.question for request in agent.user.asked] == ["Change 2 files?", "Change b?"]
    assert (project / "b").read_text() == "a"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("sed -n '1,9p' f", "sed -n"),
        ("sed -n '/^def/,+5p;$p' a.py src/*.py", "sed -n"),
        ("rm -rf build", ""),
        ("sed -n 1e f", ""),
    ],
)
async def test_the_rule_that_is_proposed(use, make_agent, command, rule):
    await use(command, agent=(agent := await make_agent(NO, mode="ask")))

    assert agent.user.asked[0].rule == rule


@pytest.mark.parametrize("command", ["sed -n '1e touch x' f", "sed -n 1p f -i", "sed -n 'w x' f", "sed -n 1p $X"])
async def test_that_rule_covers_sed_only_as_a_pager(use, make_agent, command):
    results = await use(command, "sed -n 3,4p f", agent=await make_agent(NO, mode="ask", allow=["sed -n"]))

    assert ["declined" in result for result in results] == [True, False]


@needs_sandbox
async def test_plan_mode_looks_freely_and_changes_nothing(use, make_agent, server, project, outside):
    subprocess.run(f"{GIT_INIT}; echo 1 > a; git add a", shell=True, check=True)
    agent = await make_agent(mode="auto", allow=["edit:.", "write:.git", f"write:{outside}"])
    await use("cat > typed", agent=agent)
    await agent.set_mode("plan")
    results = await use(
        "cat a; git status; touch $TMPDIR/scratch",
        f"touch b || touch {outside}/b || eval 'git commit -m x'",
        "git commit -m x",
        tool("write", path="b", content="x"),
        tool("edit", path="a", old="1", new="2"),
        tool("bash", command="touch b", unsandboxed=True),
        tool("job", number=1, input="x\n"),
        agent=agent,
    )

    assert ("succeeded" in results[0], results[1].count("Read-only")) == (True, 3)
    assert all("plan mode" in result for result in results[2:])
    assert not agent.user.asked

    server.script(run("touch b"), "done")
    agent.carry_out_plan("auto")
    await until(lambda: (project / "b").exists() and not agent.is_busy)

    assert server.last.texts("user")[-1].startswith("[Plan mode is over. Commands run in a sandbox.")
    assert server.last.body["tools"] == server.requests[0].body["tools"]
