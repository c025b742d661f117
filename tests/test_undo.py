import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import Say, tool
from tests.support.system import GIT_INIT, until, write
from tests.support.undoing import offered, redo, remarks, state_of, undo
from tests.test_sessions import SAMPLE
from tui_agent.base.errors import AgentError
from tui_agent.base.events import ContextUsed, Decision, Notice
from tui_agent.base.messages import Call, Reply, User
from tui_agent.base.storage import FOLDERS
from tui_agent.workspace.undo import birth, scanner, store, watch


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
    before, agent = state_of(project), await make_agent()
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
    assert {"[x] change  crlf.txt", "[x] create  run.sh", "[x] delete  made.txt"} < set(offered(agent))
    await redo(agent)
    assert state_of(project) == after
    await agent.send("more")
    assert len(server.results) == 4


async def test_turns_are_undone_one_by_one_also_after_a_resume(use, make_agent, server, project):
    first = await make_agent(session="work")
    await use("echo 1 > f", agent=first)
    await use("echo 2 > f", agent=first)
    await first.run_command("echo 3 > f")
    await undo(first)
    await first.close()
    second = await make_agent(session="work")

    assert await undo(second, NO) is None
    assert (project / "f").read_text() == "2\n"
    await undo(second)
    assert "+1" in (await second.diffs())[0].text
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

    agent = await make_agent(edit_meanwhile, mode="ask")
    server.script(Say("", ["touch theirs"]))
    await agent.send("go")
    write(project / "after", "mine")
    await undo(agent)

    assert sorted(path.name for path in project.iterdir()) == ["after", "during"]


async def test_a_file_edited_since_is_left_out_unless_the_user_takes_it(use, make_agent, project):
    await use("echo 1 | tee a b c", agent=(agent := await make_agent()))
    for name in "bc":
        write(project / name, f"my {name}")
    await undo(agent, Decision(True, toggled=frozenset({0, 2})))

    assert offered(agent) == ["[x] delete  a", "[ ] delete  b changed since", "[ ] delete  c changed since"]
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "1\n", "b": "my b"}
    assert (aside_of(agent) / "c").read_text() == "my c"


def aside_of(agent):
    return Path(agent.user.saw(Notice)[-1].text.partition("14 days in ")[2])


async def test_small_ignored_files_are_covered_and_what_is_not_is_named_exactly(use, make_agent, project, monkeypatch):
    monkeypatch.setattr(scanner, "LARGEST_FILE", 100)
    write(project / ".gitignore", "data/\n.env\n")
    for name in ("data/app.db", ".env", ".venv/lib/a.py", "node_modules/b/b.js", "venv/c"):
        write(project / name, "kept")
    for name in ("big", "quiet"):
        write(project / name, "x" * 200)
    subprocess.run("git init -q; git add .gitignore", shell=True, check=True)
    agent = await make_agent()
    await use("rm -r .env big venv; echo x >> data/app.db; echo y >> node_modules/b/b.js", "git status", agent=agent)
    await undo(agent)

    assert [(project / name).read_text() for name in ("data/app.db", ".env")] == ["kept", "kept"]
    assert remarks(agent) == "Cannot be restored, as no copy was kept: big, venv/, node_modules/"


async def test_nothing_is_said_when_all_can_be_restored(use, make_agent, project):
    write(project / ".venv/lib/a.py", "")
    write(project / "f", "")
    subprocess.run("git init -q; git add f", shell=True, check=True)
    await use("touch f; git status; mkdir .venv/lib/__pycache__; echo 1 > g", agent=(agent := await make_agent()))
    await undo(agent)

    assert (offered(agent), remarks(agent)) == (["[x] delete  g"], "")


@pytest.mark.parametrize(
    ("command", "remark"),
    [
        ("git commit -qam 'Fix it'", r"made 1 commit, up to \w+ “Fix it”.*git reset \w+$"),
        ("git mv f g", "stays staged"),
        ("git switch -qc other", "to other"),
        ("git tag v1", r"Cannot be restored.* \.git/"),
    ],
)
async def test_what_the_turn_did_to_git_is_pointed_out(use, make_agent, project, command, remark):
    write(project / "f", "1")
    subprocess.run(f"{GIT_INIT}; git add f; git commit -qm first; sleep 1", shell=True, check=True)
    await use(f"echo 2 > f; {command}", agent=(agent := await make_agent()))
    await undo(agent)

    assert re.search(remark, remarks(agent)), remarks(agent)


@pytest.mark.parametrize(
    "command",
    [
        "git mv app service",
        "mv .env .env.bak",
        "mv ~/thesis.md .",
        "mv ~/papers app/",
        "mv app/big.bin $HOME",
        "cd ~ && mv thesis.md ../project/new.md",
        "mv app/big.bin t; mv .env app/big.bin; mv t .env",
        "mv app/node_modules ./; rm -r app/main.py",
    ],
)
@pytest.mark.parametrize("disks", ["one", "two"])
async def test_a_move_is_moved_back(use, make_agent, project, monkeypatch, command, disks):
    monkeypatch.setattr(scanner, "LARGEST_FILE", 100)
    monkeypatch.setattr(scanner.Allowance, "__init__", lambda self, files=3: vars(self).update(files=files, size=999))
    if disks == "two":
        if not os.access("/dev/shm", os.W_OK) or ".." in command:
            pytest.skip("there is no second disk beside the project")
        monkeypatch.setenv("HOME", (other := tempfile.TemporaryDirectory(dir="/dev/shm")).name)
    write(project / ".gitignore", "/app/data/\n.env\n")
    for name in ("app/main.py", ".env", "app/node_modules/a", *(f"app/data/{n}" for n in range(9))):
        write(project / name, name)
    for path in (project / "app/big.bin", Path.home() / "thesis.md", Path.home() / "papers/one"):
        write(path, path.name * 50)
    subprocess.run("git init -q; git add app/main.py", shell=True, check=True)

    def state():
        return {name: one for name, one in state_of(project, Path.home()).items() if "/.local" not in name}

    before, agent = state(), await make_agent()
    assert "succeeded" in (await use(command, agent=agent))[0]
    after = state()
    await undo(agent)
    assert state() == before
    assert "Cannot" not in remarks(agent)
    await redo(agent)
    assert state() == after
    await agent.close()
    if disks == "two":
        other.cleanup()


async def test_what_has_no_copy_is_put_aside_whole_and_redo_brings_it_back(use, make_agent, project, monkeypatch):
    monkeypatch.setattr(scanner, "LARGEST_FILE", 100)
    write(project / "f", "old")
    agent = await make_agent()
    await use("seq 500 > big; mkdir -p node_modules/a; echo 1 > node_modules/a/b; echo new > f", agent=agent)
    after = state_of(project)
    await undo(agent)
    aside = aside_of(agent)

    assert [path.name for path in project.iterdir()] == ["f"]
    assert [(aside / name).read_text()[:4] for name in ("big", "node_modules/a/b", "f")] == ["1\n2\n", "1\n", "new\n"]
    await redo(agent)
    assert state_of(project) == after


async def test_modes_come_back(use, make_agent, project):
    write(project / "private/key", "x").chmod(0o600)
    write(project / "shared/notes", "x").chmod(0o640)
    for name in ("private", "shared"):
        (project / name).chmod(0o700)
    before, agent = state_of(project), await make_agent()
    await use("rm -r private; chmod -R a+rX shared; mkdir -p locked/in; chmod 500 locked", agent=agent)
    await undo(agent)

    assert state_of(project) == before


async def test_a_folder_moved_in_while_an_approval_waits_stays(make_agent, server, project):
    def move_in():
        write(Path.home() / "photos/deep/a.jpg", "mine")
        time.sleep(0.02)
        (Path.home() / "photos").rename(project / "photos")
        time.sleep(0.02)
        return YES

    server.script(Say("", ["touch a", "touch b"]))
    await (agent := await make_agent(YES, move_in, mode="ask")).send("go")
    await undo(agent)

    assert (offered(agent), [path.name for path in project.iterdir()]) == (
        ["[x] delete  a", "[x] delete  b"],
        ["photos"],
    )


@pytest.mark.parametrize(
    ("theirs", "rows"),
    [
        (tool("write", path="theirs", content="x"), []),
        ("echo x > theirs", []),
        ("echo x > $(echo srieht | rev)", ["[ ] delete  theirs may be someone else's doing"]),
    ],
)
async def test_what_a_second_instance_writes_while_a_command_runs_stays(make_agent, server, project, theirs, rows):
    calls = {"first": "touch ours; until [ -e ~/go ]; do sleep 0.01; done; rm ~/go", "second": theirs}
    server.answer = lambda request: (
        Say("done") if request.texts("result") else Say("", [calls[request.texts("user")[-1]]])
    )
    first = await make_agent()
    running = asyncio.create_task(first.send("first"))
    await until((project / "ours").exists)
    await (await make_agent()).send("second")
    (Path.home() / "go").touch()
    await running
    await undo(first)

    assert (offered(first), [path.name for path in project.iterdir()]) == (["[x] delete  ours", *rows], ["theirs"])


async def test_a_change_during_a_command_that_does_not_name_it_is_marked(use, make_agent):
    await use("touch $(echo ab | rev)", agent=(agent := await make_agent()))
    await undo(agent)

    assert (offered(agent), "your own doing" in remarks(agent)) == (["[x] delete  ba *"], True)


async def test_undo_acts_where_the_turn_ran(use, make_agent, project, tmp_path):
    await use("echo 1 > f", agent=(first := await make_agent(session="work")))
    await first.close()
    copy = shutil.copytree(project, tmp_path / "copy")
    await undo(second := await make_agent(session="work", project=copy))

    assert ((project / "f").exists(), (copy / "f").exists()) == (False, True)
    assert str(project) in remarks(second)


async def test_undo_follows_a_project_that_was_renamed(use, make_agent, project):
    await use("echo 1 > f", agent=(first := await make_agent(session="work")))
    await first.close()
    renamed = project.rename(project.with_name("renamed"))
    await undo(await make_agent(session="work", project=renamed))

    assert (list(renamed.iterdir()), project.exists()) == ([], False)


async def test_a_turn_ended_by_kill_9_can_be_undone(make_agent, server, project):
    for name in ("edited", "deleted", "mine"):
        write(project / name, "old")
    server.script(Say("", [tool("write", path="edited", content="new"), "rm deleted; touch made; sleep 100"]))
    command = [sys.executable, "-m", "tui_agent", "--url", server.url, "--mode", "yolo", "--session", "w", "-p", "go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        await until((project / "made").exists)
        process.kill()
    await asyncio.sleep(0.6)
    write(project / "mine", "new")
    await undo(await make_agent(session="w"))

    assert {path.name: path.read_text() for path in project.iterdir()} == {
        "edited": "old",
        "deleted": "old",
        "mine": "new",
    }


async def test_undo_holds_one_file_in_memory_at_a_time(use, make_agent, project):
    for n in range(20):
        write(project / str(n), bytes([n]) * 5_000_000)
    await use("rm *", agent=(agent := await make_agent()))
    tracemalloc.start()
    await undo(agent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (len(list(project.iterdir())), peak < 20_000_000) == (20, True)


async def test_a_turn_stored_in_version_1_can_be_undone(make_agent, configure, project):
    folder = FOLDERS.user_state_path / "snapshots/old-0"
    subprocess.run(["git", "init", "-q", "--bare", folder], check=True)

    def stored(text):
        done = subprocess.run(
            ["git", "-C", folder, "hash-object", "-w", "--stdin"], input=text, capture_output=True, text=True
        )
        return f"100644 {done.stdout.strip()}"

    write(project / "config.ini", "81")
    write(project / "made/deep/f", "x")
    write(project / "empty/f", "x")
    changes = {
        "config.ini": (stored("80"), stored("81")),
        "made/deep/f": ("", stored("x")),
        "empty/f": ("", stored("x")),
    }
    changes["gone/a%20b"] = stored("y"), ""
    lines = SAMPLE.read_text().replace("/home/me/shop", str(project)).splitlines()[:7]
    checkpoint = {"store": "old-0", "not_covered": [], "empty_folders": ["empty/"], "problem": "", "type": "checkpoint"}
    checkpoint["changes"] = {name: {"old": old, "new": new} for name, (old, new) in changes.items()}
    path = write(configure().sessions_dir / "old.jsonl", "\n".join([*lines, json.dumps(checkpoint), ""]))
    await undo(await make_agent(session="old"))

    assert sorted(str(one.relative_to(project)) for one in project.rglob("*")) == [
        "config.ini",
        "empty",
        "gone",
        "gone/a b",
    ]
    assert ((project / "config.ini").read_text(), json.loads(path.read_text().split("\n")[0])["version"]) == ("80", 2)


async def test_what_was_put_aside_goes_after_14_days(use):
    old, recent = (write(FOLDERS.user_state_path / f"undone/{name}/f", "").parent for name in ("old", "recent"))
    for folder, days in ((old, 15), (recent, 13)):
        os.utime(folder, (0, time.time() - days * store.DAY))
    await use("true")

    assert (old.exists(), recent.exists()) == (False, True)


async def test_an_interrupted_turn_can_be_undone(make_agent, server, project):
    server.script(Say("", ["touch f; sleep 100"]))
    agent = await make_agent()
    turn = asyncio.create_task(agent.send("go"))
    while not (project / "f").exists():
        await asyncio.sleep(0.01)
    while turn.cancel():
        await asyncio.sleep(0.005)
    await undo(agent)

    assert not (project / "f").exists()


async def test_two_instances_do_not_harm_each_other(make_agent, server, project):
    def answer(request):
        name = request.texts("user")[-1]
        return Say("", [tool("write", path=name, content="x")]) if request.turns[-1].kind == "user" else Say("done")

    server.answer = answer
    first, second = await make_agent(), await make_agent()
    for turn in range(3):
        await asyncio.gather(first.send(f"a{turn}"), second.send(f"b{turn}"))
    await second.close()
    for _ in range(3):
        await undo(first)

    assert sorted(path.name for path in project.iterdir()) == ["b0", "b1", "b2"]


async def test_snapshots_stay_off_in_a_home_folder(use, make_agent, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    await use("true", agent=(agent := await make_agent()))

    assert "home or root folder" in agent.user.saw(Notice)[0].text
    assert not (FOLDERS.user_state_path / "snapshots").exists()


async def test_old_stores_are_deleted(use):
    old = write((FOLDERS.user_state_path / "snapshots") / "old/HEAD", "").parent
    os.utime(old, (0, time.time() - (store.KEPT_DAYS + 1) * store.DAY))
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
    await use(*calls, agent=(agent := await make_agent()))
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
    server.answer, agent = answer, await make_agent()
    await agent.send("go")
    await undo(agent)

    assert [(project / name).read_text() for name in ("notes", "draft")] == ["one\nmine\n", "mine"]


async def test_an_edit_made_while_the_turn_was_paused_survives(make_agent, server, project):
    path, agent = write(project / "f", "a b"), await make_agent(max_iter=1)
    server.script(*(Say("", [command]) for command in ("printf 'A b' > f", "printf ' more' >> f")))
    await agent.send("go")
    path.write_text("A b mine")
    await agent.send(None)
    await undo(agent)

    assert path.read_text() == "A b mine"


async def test_undo_does_not_bring_back_what_the_user_dropped(make_agent, server):
    agent = await make_agent()
    for text in ("a secret", "next"):
        await agent.send(text)
    agent.steer(0, "dropped")
    await undo(agent)
    await agent.send("more")

    assert b"a secret" not in server.last.raw


async def test_a_file_that_git_tracks_is_covered_though_it_is_ignored(use, make_agent, project):
    write(project / ".gitignore", ".*\n")
    for name in (".tracked", ".ignored", "node_modules/tracked"):
        write(project / name, "old\n")
    subprocess.run("git init -q && git add -f .tracked node_modules", shell=True, check=True)
    agent = await make_agent()
    await use("echo new | tee .tracked node_modules/tracked", agent=agent)
    await undo(agent)

    assert [(project / name).read_text() for name in (".tracked", "node_modules/tracked")] == ["old\n"] * 2


async def test_a_change_of_mode_shows_in_the_diff(use, make_agent, project):
    write(project / "run.sh", "").chmod(0o644)
    agent = await make_agent()
    await use("chmod 755 run.sh", agent=agent)

    assert "Mode 644 became 755" in (await agent.diffs())[0].text


@pytest.mark.parametrize("ignored", ["build", ""])
async def test_a_folder_that_became_a_link_costs_no_other_file_its_undo(use, make_agent, project, ignored):
    write(project / ".gitignore", ignored)
    write(project / "build/kept", "x")
    subprocess.run("git init -q && git add -f build", shell=True, check=True)
    agent = await make_agent()
    await use("mv build ../elsewhere; ln -s ../elsewhere build", agent=agent)
    await use("touch new", agent=agent)
    await undo(agent)

    assert not (project / "new").exists()


async def test_a_look_during_a_command_sees_its_work_and_a_failed_one_does_no_harm(
    use, make_agent, project, monkeypatch
):
    agent = await make_agent()
    running = asyncio.create_task(use("touch a; until [ -e go ]; do sleep 0.01; done", agent=agent))
    await until((project / "a").exists)
    assert [one.name for one in await agent.diffs()] == ["a"]
    with monkeypatch.context() as patch, pytest.raises(AgentError, match="just now"):
        patch.setattr(scanner, "MOST_FILES", -1)
        await agent.diffs()
    (project / "go").touch()
    await running
    await undo(agent)

    assert not (project / "a").exists()


async def test_a_turn_that_was_killed_in_a_call_and_then_finished_says_what_is_not_covered(make_agent, server):
    killed = await make_agent(session="work")
    killed.session.append(User("go"), Reply(calls=(Call("c", "bash", "{}"),)))
    killed.session.close()
    server.script(Say("", ["touch after"]))
    agent = await make_agent(session="work")
    await agent.send(None)
    await undo(agent)

    assert offered(agent) == ["[x] delete  after"]
    assert "Files were not covered: the agent was killed" in remarks(agent)


async def test_undoing_the_only_turn_empties_the_meter(use, make_agent):
    agent = await make_agent()
    await use("true", agent=agent)
    await undo(agent)

    assert set(agent.user.saw(ContextUsed)[-1].parts) == {"instructions", "tools"}


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(scanner.Allowance.__init__, "__defaults__", (2, 1000))
    monkeypatch.setattr(watch, "MOST_COPIED", 2)


@pytest.mark.parametrize(
    "command",
    [
        "mkdir raw; mv data/* raw/",
        "mv data/1 .",
        "mkdir img; mv ~/d/* img/",
        "mv link/1 .",
        "echo changed > link/1",
        "echo changed > one",
        "mv ~/d .; sleep 0.3",
    ],
)
async def test_what_no_scan_covers_comes_back_if_it_is_named(use, make_agent, project, home, small_limits, command):
    write(project / ".gitignore", "/data/")
    for n in range(4):
        write(project / f"data/{n}", f"data {n}")
        write(home / f"d/{n}", f"far {n}")
    (project / "link").symlink_to(home / "d")
    (project / "one").symlink_to(home / "d/1")
    before, agent = state_of(project, home / "d"), await make_agent()
    await use(command, agent=agent)
    await undo(agent)

    assert state_of(project, home / "d") == before


def knows_births(folder):
    return birth.is_only_copy_from_before(write(folder / "probe", ""), time.time_ns() * 2)


@pytest.mark.parametrize(
    ("command", "left"),
    [("find ~/d -type f -exec mv {} . ';'", ["old"]), ("cp -p ~/d/old copy; ln ~/d/old link", [])],
)
async def test_a_file_that_was_moved_in_from_who_knows_where_stays(use, make_agent, project, home, command, left):
    if not knows_births(home):
        pytest.skip("this disk does not say when a file was made")
    write(home / "d/old", "the only copy")
    await asyncio.sleep(0.05)
    await use(command, agent=(agent := await make_agent()))
    await undo(agent)

    assert [path.name for path in project.iterdir()] == left


async def test_a_large_file_that_was_moved_and_then_changed_is_moved_back(use, make_agent, project, home):
    if not knows_births(home):
        pytest.skip("this disk does not say when a file was made")
    write(project / "big", bytes(11_000_000))
    write(project / "other", bytes(11_000_001))
    await asyncio.sleep(0.05)
    await use("mv big moved; echo row >> moved; gzip -1 other", agent=(agent := await make_agent()))
    await undo(agent)

    assert sorted(path.name for path in project.iterdir()) == ["big", "other.gz"]
    assert "other, the changes to big" in remarks(agent)


async def test_a_loss_inside_a_folder_that_was_moved_in_is_named(use, make_agent, home):
    write(home / "d/f", "x")
    await use("mv ~/d .", "find . -name f -delete", agent=(agent := await make_agent()))
    await undo(agent)

    assert "Cannot be restored, as no copy was kept: d/" in remarks(agent)


async def test_a_change_of_case_is_undone_where_the_old_name_seems_to_linger(use, make_agent, project, monkeypatch):
    old, lexists = write(project / "button.tsx", "x"), os.path.lexists
    await use("mv button.tsx Button.tsx", agent=(agent := await make_agent()))
    monkeypatch.setattr(os.path, "lexists", lambda path: str(path) == str(old) or lexists(path))
    await undo(agent)

    assert os.listdir(project) == ["button.tsx"]
