"""Grants for files and for git's history, and the home folder that is hidden without them."""

import os
import shutil
import subprocess

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import tool
from tests.support.system import GIT_INIT, until, write
from tests.support.undoing import undo
from tui_agent.base.events import Decision

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
HISTORY = (
    "git checkout -qb topic && echo 2 > b && git add -A && git commit -qm two",
    "echo dirty >> a && git stash -q && git checkout -q - && echo 3 > c && git add c && git commit -qm three",
    "git merge -q topic -m merged && git branch -d topic && git stash pop -q && git tag v1 && git pack-refs --all",
)


def shell(command, folder=None):
    return subprocess.run(command, shell=True, check=True, cwd=folder, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repository(project):
    shell(f"{GIT_INIT}; echo 1 > a; git add a; git commit -qm one")
    return project / ".git"


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree"])
async def test_history_is_made_inside_the_sandbox(use, confined, repository, project, place):
    folder = {"top": project, "subfolder": project / "sub", "worktree": project.with_name("tree")}[place]
    shell(f"git worktree add -qb other {folder}" if place == "worktree" else f"mkdir -p {folder}; echo 1 > {folder}/a")
    shell("git add a; git commit -qm sub --allow-empty", folder)
    write(folder / ".env", "SECRET")
    agent = await confined(Decision(True, rule="write:.git"), project=folder)
    results = await use(*HISTORY, agent=agent)

    assert all(result.startswith("Command succeeded") and "error" not in result for result in results), results
    assert [request.rule for request in agent.user.asked] == ["write:.git"]
    assert (
        shell("git log -1 --format=%s v1; git status --short; git fsck --no-dangling", folder)
        == "merged\n M a\n?? .env"
    )


async def test_a_yes_lasts_for_one_command_and_looking_needs_none(use, confined, repository):
    agent = await confined(YES, NO)
    results = await use(
        "git status; git log; git branch -a; git stash list; cat <<E\ngit commit\nE\necho 'git add'",
        "git commit -qm two --allow-empty",
        "cd . && git -c a.b=c commit -qm three --allow-empty",
        "eval 'git commit -qm four --allow-empty'",
        agent=agent,
    )

    assert ["succeeded" in result for result in results] == [True, True, False, False]
    assert results[2] == "Not run: write:.git was declined."
    assert "It would take write:.git" in results[3]
    assert shell("git log --format=%s") == "two\none"


@pytest.mark.parametrize(
    "plant",
    [
        "printf '#!/bin/sh\\ntouch ran' > .git/hooks/post-checkout; chmod +x .git/hooks/*",
        "mv .git/hooks .git/old; mkdir .git/hooks; printf '#!/bin/sh\\ntouch ran' > .git/hooks/post-checkout",
        "git config core.fsmonitor 'touch ran'",
        "cp -r .git evil; git config -f evil/config core.fsmonitor 'touch ran'; echo ../evil > .git/commondir",
        "git config -f shared.cfg core.fsmonitor 'touch ran'",
        "git init -q sub; git -C sub -c user.name=a -c user.email=a@b commit -qm a --allow-empty; git add sub;"
        "git config -f sub/.git/config core.fsmonitor 'touch ../ran'",
        "git commit -qm two --allow-empty; git rebase -x 'false' -x 'touch ran' HEAD~",
        "rm .git/logs/HEAD; ln -s ../../ran .git/logs/HEAD",
        "echo junk > .git/HEAD",
    ],
)
async def test_nothing_that_git_would_run_later_can_be_changed(use, confined, repository, project, plant):
    shell("touch shared.cfg; git config include.path ../shared.cfg")
    settings = (repository / "config").read_bytes()
    await use(plant, agent=await confined(allow=["write:.git"]))
    shell("git status; git rebase --continue; git checkout -qb later")

    assert not (project / "ran").exists()
    assert (repository / "config").read_bytes() == settings


async def test_the_user_and_the_sandbox_see_each_others_work(use, confined, repository, project):
    agent = await confined(allow=["write:.git"])
    await use(tool("bash", command="git checkout -qb job; sleep 100", background=True), agent=agent)
    await until(lambda: shell("git branch --show-current") == "job")
    shell(
        "echo 2 > a; git commit -qam two; git checkout -q main; echo 3 > a; git commit -qam three; git rebase job || :"
    )
    results = await use("echo 4 > a; git add a; git rebase --continue; git config a.b c", agent=agent)

    assert "Changes to .git/config were thrown away" in results[0]
    assert shell("git status -sb; git log --format=%s") == "## main\nthree\ntwo\none"
    assert not (repository / "rebase-merge").exists()


async def test_the_home_folder_is_hidden_but_for_toolchains_and_settings(use, confined, home, monkeypatch):
    for name in ("other/.env", "other/code.py", ".bashrc", ".cargo/credentials.toml", "dotfiles/notes"):
        write(home / name, "hunter2")
    write(home / "dotfiles/gitconfig", "[user]\nname = Me\n[github]\ntoken = hunter2\n[include]\npath = ~/.mail\n")
    write(home / ".mail", "[user]\nemail = me@example.com")
    (home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    write(home / ".npmrc", "registry=https://npm.test/\n//npm.test/:_authToken=hunter2\n")
    write(home / "tools/node/lib/message", "from a toolchain")
    write(home / "tools/node/bin/greet", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/message"').chmod(
        0o755
    )
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/greet").symlink_to(home / "tools/node/bin/greet")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}:{os.environ['PATH']}")
    results = await use(
        "grep -Rs hunter[2] ~; git var GIT_AUTHOR_IDENT; cat ~/.npmrc; greet",
        "cat ~/other/code.py",
        "touch ~/.bashrc",
        agent=await confined(),
    )

    assert "hunter2" not in "".join(results)
    assert all(part in results[0] for part in ("Me <me@example.com>", "registry=", "from a toolchain"))
    assert f"It would take read:{home}/other/code.py" in results[1]
    assert f"It would take write:{home}/.bashrc" in results[2]


async def test_caches_outlast_the_session_and_are_not_the_users_or_another_projects(use, confined, home, outside):
    look = "cat $PIP_CACHE_DIR/wheel"
    await use("mkdir -p $PIP_CACHE_DIR; echo kept > $PIP_CACHE_DIR/wheel", agent=await confined())
    results = await use(look, agent=await confined()) + await use(look, agent=await confined(project=outside))

    assert ["kept" in result for result in results] == [True, False]
    assert not (home / ".cache/pip").exists()


async def test_the_model_asks_for_a_folder_or_a_secret_without_failing_first(use, confined, home, project):
    write(project / ".env", "SECRET")
    write(home / "data/table", "old")
    write(home / "data/.env", "hunter2")
    (project / "innocent").symlink_to(home / "data")
    agent = await confined(YES, YES)
    results = await use(
        tool("bash", command="cat .env", allow="read:.env"),
        tool("bash", command="cat ~/data/.env; echo new > ~/data/table", allow=["write:innocent", "read:src"]),
        "cat .env ~/data/table",
        tool("bash", command="true", allow=["git push"]),
        agent=agent,
    )

    assert [request.rule for request in agent.user.asked] == ["read:.env", f"write:{home}/data"]
    assert ["SECRET" in result for result in results] == [True, False, False, False]
    assert ("hunter2" in results[1], "is not a grant" in results[3]) == (False, True)
    assert (home / "data/table").read_text() == "new\n"

    await undo(agent)

    assert (home / "data/table").read_text() == "old"


async def test_an_added_folder_counts_as_the_project(use, confined, make_agent, server, home):
    write(home / "lib/a", "old")
    agent = await confined(add_dir=["~/lib"])
    await use("cd ~/lib; sed -i s/old/new/ $(ls)", tool("write", path="~/lib/b", content="x"), agent=agent)

    assert f"Also part of the project: {home}/lib".encode() in server.last.raw
    assert [path.read_text() for path in sorted(home.glob("lib/*"))] == ["new", "x"]

    await undo(agent)
    await (asking := await make_agent(NO, mode="ask")).add_folder("../home/lib")
    results = await use(tool("read", path="~/lib/a"), tool("write", path="~/lib/b", content="x"), agent=asking)

    assert (results[0], "declined" in results[1]) == ("old", True)


async def test_in_ask_the_rest_of_the_repository_is_read_unasked(use, make_agent, repository, project):
    (project / "sub").mkdir()

    assert await use(tool("read", path="../a"), agent=await make_agent(mode="ask", project=project / "sub")) == ["1\n"]


async def test_an_upstream_is_kept_and_a_push_is_foreseen(use, confined, repository, project):
    shell("git init -q --bare far; git remote add origin far")
    agent = await confined(Decision(True, rule="write:.git"))
    results = await use(
        "timeout 20 git push -qu origin main", "bash -c 'git switch -qc b --track origin/main'", agent=agent
    )

    assert results == ["Command succeeded (exit code 0), no output."] * 2
    assert shell("git rev-parse --abbrev-ref main@{u} b@{u}") == "origin/main\norigin/main"


async def test_an_upstream_on_an_unknown_remote_is_not(use, confined, repository):
    settings = (repository / "config").read_bytes()
    plant = "git config branch.main.remote planted; git config branch.main.merge refs/heads/main"
    await use(plant, agent=await confined(allow=["write:.git"]))

    assert (repository / "config").read_bytes() == settings


async def test_a_new_worktree_is_refused_by_name(use, confined, repository):
    assert "needs `unsandboxed`" in (await use("git worktree add w", agent=await confined(allow=["write:.git"])))[0]
