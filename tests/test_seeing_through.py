"""Jobs that wake a turn, --until, and --worktree."""

import shutil
import subprocess

import pytest

from tests.support.server import Say, call, run
from tests.support.system import GIT_INIT, until, write
from tui_agent.base.errors import UsageError

SLOW = call("bash", command="until [ -e go ]; do sleep 0.01; done; echo FAILED; exit 1", timeout=0.05)


def git(command, folder=None):
    return subprocess.run(command, shell=True, check=True, cwd=folder, capture_output=True, text=True).stdout.strip()


async def test_a_job_that_the_model_waits_for_wakes_an_idle_agent(make_agent, server, project):
    server.script(SLOW, "I will wait.", "It failed.")
    (agent := await make_agent()).submit("go")
    await until(lambda: len(server.requests) == 2 and not agent.is_busy)
    (project / "go").touch()
    await until(lambda: agent.messages[-1].text == "It failed.")

    assert server.last.texts("user")[-1].endswith("(exit code 1).]\nFAILED")


async def test_one_that_the_user_stops_does_not(make_agent, server):
    server.script(SLOW, "I will wait.")
    (agent := await make_agent()).submit("go")
    await until(lambda: len(server.requests) == 2 and not agent.is_busy)
    await agent.stop_command(1)
    await until(lambda: agent._alarm._waiting.done())

    assert (len(server.requests), agent.is_busy) == (2, False)


def test_p_waits_for_such_a_job(cli, server):
    server.script(call("bash", command="sleep 1; echo FAILED; exit 1", timeout=0.05), "I will wait.", "It failed.")

    assert cli("-p", "go", "--mode", "yolo").stdout == "It failed.\n"


@pytest.mark.parametrize("mode", ["yolo", "auto"] if shutil.which("bwrap") else ["yolo"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "python3 -m http.server 0 --bind 127.0.0.1", "timeout": 0.1},
        {"command": "sleep 100", "background": True},
    ],
)
def test_p_does_not_wait_for_a_server(cli, server, outside, arguments, mode):
    server.script(call("bash", **arguments), "It is up.")

    assert cli("-p", "go", "--mode", mode).stdout == "It is up.\n"


def test_until_sends_a_failure_back_and_ends_when_it_passes(cli, server):
    server.script("All done.", run("touch fixed"), "Now it is.")
    done = cli("-p", "go", "--until", "ls fixed", "--allow", "touch")

    assert (done.returncode, done.stdout) == (0, "Now it is.\n")
    assert "No such file" in server.requests[1].texts("user")[-1]


@pytest.mark.parametrize("tries", [False, True])
def test_until_exits_with_3_if_it_never_does(cli, server, tries):
    server.answer = lambda request: (
        run(f"echo {len(request.raw)}") if tries and request.turns[-1].kind == "user" else Say("Done.")
    )

    assert cli("-p", "go", "--until", "false", "--mode", "yolo", "--max-iter", "9").returncode == 3


async def test_the_check_runs_inside_the_modes_boundary(confined, server, outside):
    await (await confined(until=f"touch {outside}/x; true")).send("go")

    assert not (outside / "x").exists()


@pytest.fixture
def trees(project):
    git(f"{GIT_INIT}; printf '.env\\n.venv' > .gitignore; git add -A; git commit -qm one")
    return project.with_name("project.worktrees")


async def test_two_instances_work_apart_and_say_how_to_merge(use, make_agent, project, trees):
    first, second = await make_agent(worktree="fix/a"), await make_agent(worktree="")
    await use("mkdir .venv; touch .venv/x a; git add a; git commit -qm two", agent=first)
    results = await use("ls", agent=second)
    successor = await first.open_next(None)
    await first.close()

    assert (successor.project.folder, successor.project.identity) == (str(trees / "fix-a"), str(project))
    assert "no output" in results[0]

    for agent in (successor, second):
        await agent.close()

    assert successor.farewell.endswith("1 new commit. To take them: git merge fix/a")
    assert not trees.exists()
    assert git("git branch --format='%(refname:short)'; git worktree list | wc -l").split() == ["fix/a", "main", "1"]


@pytest.mark.parametrize(
    "work",
    ["touch new", "echo x >> .gitignore", "touch .env", "git checkout -q --detach; git commit -qm x --allow-empty"],
)
async def test_a_worktree_stays_if_anything_would_be_lost(use, make_agent, trees, work):
    await use(work, agent=(agent := await make_agent(worktree="w")))
    await agent.close()

    assert f"stays in {trees / 'w'}" in agent.farewell
    assert (await make_agent(worktree="w")).project.folder == str(trees / "w")


async def test_it_stays_while_another_instance_uses_it(make_agent, trees):
    first, _ = await make_agent(worktree="w"), await make_agent(worktree="w")
    await first.close()

    assert "another instance" in first.farewell


@pytest.mark.parametrize(
    ("name", "cause"), [("fix the bug", "cannot name a branch"), ("main", "already"), ("taken", "not a worktree")]
)
async def test_a_name_that_will_not_do_is_refused(make_agent, trees, name, cause):
    write(trees / "taken/mine", "x")
    with pytest.raises(UsageError, match=cause):
        await make_agent(worktree=name)


async def test_it_needs_a_repository(make_agent):
    with pytest.raises(UsageError, match="needs a git repository"):
        await make_agent(worktree="w")


async def test_escape_during_the_check_leaves_a_session_that_goes_on(make_agent, server, project):
    agent = await make_agent(until="touch started; sleep 20")
    agent.submit("go")
    await until((project / "started").exists)
    agent.interrupt()
    await until(lambda: not agent.is_busy)
    agent.go_on_until("")
    server.script("again")

    assert (await agent.send("go on")).text == "again"
    assert [message.type for message in agent.messages] == ["user", "reply", "user", "reply"]
