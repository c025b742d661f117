import asyncio
import os
import subprocess
import time

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import Say, tool
from tests.support.system import until, write
from tui_agent import undo as undoing
from tui_agent.base.errors import AgentError
from tui_agent.base.events import ContextUsed, Notice
from tui_agent.base.messages import Call, Reply, User
from tui_agent.workspace.checkpoints import snapshots


def state_of(folder):
    def content(path):
        return path.readlink() if path.is_symlink() else (path.is_dir() or path.read_bytes(), path.stat().st_mode)

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


async def undo(agent, answer=YES):
    agent.user.decisions.append(answer)
    return await undoing.undo(agent.conversation, agent.settings.project, agent.user)


async def redo(agent):
    agent.user.decisions.append(YES)
    return await undoing.redo(agent.conversation, agent.settings.project, agent.user)


@pytest.mark.parametrize("with_git", [True, False])
async def test_undo_and_redo_restore_exact_bytes(use, make_agent, server, project, with_git):
    write(project / ".gitattributes", "* text=auto eol=lf ident\n")
    for name in (
        "crlf.txt",
        "gone/deep.txt",
        "moved/a",
        "to-folder",
        "to-link",
        "nested/f",
        os.fsdecode(b"odd \xff\n*"),
    ):
        write(project / name, b"a\r\n$Id$\xe9")
    write(project / "run.sh", "x").chmod(0o755)
    write(project / "gone/private", "x").chmod(0o600)
    (project / "new").mkdir()
    (project / "link").symlink_to("crlf.txt")
    subprocess.run("git init -q nested" + "; git init -q; git add run.sh" * with_git, shell=True, check=True)
    before, agent = state_of(project), make_agent()
    await use(
        "echo x >> crlf.txt; echo y > nested/f; rm -r gone run.sh odd*; mv moved there",
        "mkdir -p new/deep; touch new/deep/f",
        "ln -sf nowhere link; rm to-folder; mkdir to-folder; touch to-folder/f; ln -sf crlf.txt to-link",
        tool("write", path="made.txt", content="x"),
        agent=agent,
    )
    after = state_of(project)

    assert (await undo(agent)).text == "go"
    assert state_of(project) == before
    assert not agent.session.messages
    assert {"change  crlf.txt", "create  run.sh", "delete  made.txt"} < set(agent.user.asked[0].subject.split("\n"))
    await redo(agent)
    assert state_of(project) == after
    await agent.send("more")
    assert len(server.results) == 4


async def test_turns_are_undone_one_by_one_also_after_a_resume(use, make_agent, server, project):
    first = make_agent(session="work")
    await use("echo 1 > f", agent=first)
    await use("echo 2 > f", agent=first)
    await first.run_command("echo 3 > f")
    await undo(first)
    await first.close()
    second = make_agent(session="work")

    assert await undo(second, NO) is None
    assert (project / "f").read_text() == "2\n"
    await undo(second)
    assert "+1" in (await undoing.session_diffs(second.session.entries, project))[0]
    await second.send("next")
    assert ((project / "f").read_text(), server.last.texts("user")) == ("1\n", ["go", "next"])
    with pytest.raises(AgentError, match="nothing to redo"):
        await redo(second)


async def test_what_the_user_changed_is_left_alone(make_agent, server, project):
    def edit_meanwhile():
        time.sleep(0.1)
        write(project / "during", "mine")
        time.sleep(0.1)
        return YES

    agent = make_agent(edit_meanwhile, mode="ask")
    server.script(Say("", ["touch theirs"]))
    await agent.send("go")
    write(project / "after", "mine")
    await undo(agent)

    assert sorted(path.name for path in project.iterdir()) == ["after", "during"]


async def test_undo_stops_at_a_file_edited_since(use, make_agent, project):
    await use("echo 1 | tee a b", agent=(agent := make_agent()))
    write(project / "b", "mine")

    with pytest.raises(AgentError, match="b changed since"):
        await undo(agent)
    assert [(project / name).read_text() for name in "ab"] == ["1\n", "mine"]
    assert agent.session.messages


async def test_what_was_not_covered_is_named_and_never_deleted(use, make_agent, project, monkeypatch):
    monkeypatch.setattr(snapshots, "LARGEST_FILE", 100)
    write(project / ".gitignore", "data/\n.env\n")
    write(project / "data/precious", "kept")
    write(project / "big", "x" * 200)
    write(project / ".env", "A=1\n")
    agent = make_agent()
    await use(tool("edit", path=".env", old="1", new="2"), "rm .gitignore; echo small > big", agent=agent)
    await undo(agent)

    assert [(project / name).read_text() for name in ("data/precious", "big", ".env")] == ["kept", "small\n", "A=1\n"]
    assert all(name in agent.user.asked[0].subject.partition("Not covered")[2] for name in ("big", "data/precious"))


async def test_an_interrupted_turn_can_be_undone(make_agent, server, project):
    server.script(Say("", ["touch f; sleep 100"]))
    agent = make_agent()
    turn = asyncio.create_task(agent.send("go"))
    while not (project / "f").exists():
        await asyncio.sleep(0.01)
    while turn.cancel():
        await asyncio.sleep(0.005)
    await undo(agent)

    assert not (project / "f").exists()


async def test_two_instances_do_not_harm_each_other(make_agent, server, project):
    def answer(request):
        name = request.turns[-1].text
        return Say("", [tool("write", path=name, content="x")]) if request.turns[-1].kind == "user" else Say("done")

    server.answer = answer
    first, second = make_agent(), make_agent()
    for turn in range(3):
        await asyncio.gather(first.send(f"a{turn}"), second.send(f"b{turn}"))
    await second.close()
    for _ in range(3):
        await undo(first)

    assert sorted(path.name for path in project.iterdir()) == ["b0", "b1", "b2"]


async def test_snapshots_stay_off_in_a_home_folder(use, make_agent, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    await use("true", agent=(agent := make_agent()))

    assert "home or root folder" in agent.user.saw(Notice)[0].text
    assert not snapshots.stores_root().exists()


async def test_old_stores_are_deleted(use):
    old = write(snapshots.stores_root() / "old/HEAD", "").parent
    os.utime(old, (0, time.time() - (snapshots.KEPT_DAYS + 1) * snapshots.DAY))
    await use("true")

    assert not old.exists()


@pytest.mark.parametrize(
    ("calls", "after"),
    [
        (["echo one > new", tool("edit", path="new", old="one", new="two")], {"f": "old", "new": "two\n"}),
        (["echo one > f", tool("edit", path="f", old="one", new="two"), "echo 3 >> f"], {"f": "two\n3\n"}),
        (
            [tool("write", path="new", content="x"), tool("write", path="f", content="x"), "rm new; printf old > f"],
            {"f": "old"},
        ),
    ],
)
async def test_tools_and_commands_on_one_file_add_up(use, make_agent, project, calls, after):
    def files():
        return {path.name: path.read_text() for path in project.iterdir()}

    write(project / "f", "old")
    await use(*calls, agent=(agent := make_agent()))
    await undo(agent)
    assert files() == {"f": "old"}
    await redo(agent)

    assert files() == after


async def test_the_users_edit_in_mid_turn_survives_the_agents_later_edit_and_a_running_job(make_agent, server, project):
    def answer(request):
        if len(request.texts("result")) == 1:
            time.sleep(0.1)
            write(project / "notes", "one\nmine\n")
            write(project / "draft", "mine")
        return server.replies.popleft()

    write(project / "notes", "one\n")
    server.script(Say("", ["sleep 100 &"]), Say("", [tool("edit", path="notes", old="one", new="two")]), "done")
    server.answer, agent = answer, make_agent()
    await agent.send("go")
    await undo(agent)

    assert [(project / name).read_text() for name in ("notes", "draft")] == ["one\nmine\n", "mine"]


async def test_an_edit_made_while_the_turn_was_paused_survives(make_agent, server, project):
    path, agent = write(project / "f", "a b"), make_agent(max_iter=1)
    server.script(*(Say("", [command]) for command in ("printf 'A b' > f", "printf ' more' >> f")))
    await agent.send("go")
    path.write_text("A b mine")
    await agent.go_on()
    await undo(agent)

    assert path.read_text() == "A b mine"


async def test_undo_does_not_bring_back_what_the_user_dropped(make_agent, server):
    agent = make_agent()
    for text in ("a secret", "next"):
        await agent.send(text)
    agent.conversation.steer(0, "dropped")
    await undo(agent)
    await agent.send("more")

    assert b"a secret" not in server.last.raw


async def test_a_file_that_git_tracks_is_covered_though_it_is_ignored(use, make_agent, project):
    write(project / ".gitignore", ".*\n")
    for name in (".tracked", ".ignored", "node_modules/tracked"):
        write(project / name, "old\n")
    subprocess.run("git init -q && git add -f .tracked node_modules", shell=True, check=True)
    agent = make_agent()
    await use("echo new | tee .tracked node_modules/tracked", agent=agent)
    await undo(agent)

    assert [(project / name).read_text() for name in (".tracked", "node_modules/tracked")] == ["old\n"] * 2


async def test_only_ignored_files_that_changed_are_named_as_not_covered(use, make_agent, project):
    write(project / ".gitignore", "*.log\n")
    write(project / "quiet.log", "")
    await asyncio.sleep(0.05)
    agent = make_agent()
    await use("touch busy.log", agent=agent)
    await undo(agent)

    assert agent.user.asked[-1].subject.endswith(": busy.log")


async def test_a_change_of_mode_shows_in_the_diff(use, make_agent, project):
    write(project / "run.sh", "").chmod(0o644)
    agent = make_agent()
    await use("chmod 755 run.sh", agent=agent)

    assert "Mode 644 became 755" in (await undoing.session_diffs(agent.session.entries, project))[0]


@pytest.mark.parametrize("ignored", ["build", ""])
async def test_a_folder_that_became_a_link_costs_no_other_file_its_undo(use, make_agent, project, ignored):
    write(project / ".gitignore", ignored)
    write(project / "build/kept", "x")
    subprocess.run("git init -q && git add -f build", shell=True, check=True)
    agent = make_agent()
    await use("mv build ../elsewhere; ln -s ../elsewhere build", agent=agent)
    await use("touch new", agent=agent)
    await undo(agent)

    assert not (project / "new").exists()


async def test_a_look_during_a_command_sees_its_work_and_a_failed_one_does_no_harm(
    use, make_agent, project, monkeypatch
):
    agent = make_agent()
    running = asyncio.create_task(use("touch a; until [ -e go ]; do sleep 0.01; done", agent=agent))
    await until((project / "a").exists)
    assert list((await agent.bench.tracker.so_far()).changes) == ["a"]
    with monkeypatch.context() as patch, pytest.raises(AgentError, match="just now"):
        patch.setattr(snapshots, "MOST_FILES", -1)
        await agent.bench.tracker.so_far()
    (project / "go").touch()
    await running
    await undo(agent)

    assert not (project / "a").exists()


async def test_a_turn_that_was_killed_in_a_call_and_then_finished_says_what_is_not_covered(make_agent, server):
    killed = make_agent(session="work")
    killed.session.append(User("go"), Reply(calls=(Call("c", "bash", "{}"),)))
    killed.session.close()
    server.script(Say("", ["touch after"]))
    agent = make_agent(session="work")
    await agent.go_on()
    await undo(agent)

    assert "delete  after\nFiles were not covered: the agent was killed" in agent.user.asked[-1].subject


async def test_undoing_the_only_turn_empties_the_meter(use, make_agent):
    agent = make_agent()
    await use("true", agent=agent)
    await undo(agent)

    assert set(agent.user.saw(ContextUsed)[-1].parts) == {"instructions", "tools"}
