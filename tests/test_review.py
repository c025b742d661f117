"""Reverting a part of the session's diff, and going back by files or conversation alone."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.front_end import YES
from tests.support.system import write
from tests.support.undoing import redo, state_of, undo
from tui_agent.base.errors import AgentError
from tui_agent.base.storage import FOLDERS
from tui_agent.workspace.files.diffs import unified
from tui_agent.workspace.undo import store
from tui_agent.workspace.undo.revert import without_hunks

NUMBERS = "".join(f"{n}\n" for n in range(1, 41))
TWO_HUNKS = "sed -i.bak -e 's/^5$/five/' -e 's/^30$/thirty/' f; rm f.bak"
CONTENTS = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\xff\n", b"1\n2\n3\n4\n5\n6\n7\n", b"c"]), max_size=12).map(
    b"".join
)


def put_aside():
    return [path.read_bytes() for path in (FOLDERS.user_state_path / "undone").rglob("*") if path.is_file()]


async def revert(agent, name, hunk=None):
    await agent.revert(next(one for one in await agent.diffs() if one.name == name), hunk)


@given(CONTENTS, CONTENTS, st.randoms(use_true_random=False))
def test_reverting_hunks_in_any_order_gives_the_old_bytes(before, after, random):
    assert without_hunks(before, after, after, None) == before
    while hunks := unified("f", before, after).count("\n@@ "):
        after = without_hunks(before, after, after, random.randrange(hunks))
    assert after == before


async def test_a_hunk_goes_the_model_is_told_and_undo_brings_it_back(use, make_agent, server, project):
    path, agent = write(project / "f", NUMBERS), await make_agent()
    await use(TWO_HUNKS, agent=agent)
    changed = path.read_text()
    await revert(agent, "f", 1)

    assert (path.read_text(), put_aside()) == (NUMBERS.replace("\n5\n", "\nfive\n"), [changed.encode()])
    assert [(one.added, "five" in one.text) for one in await agent.diffs()] == [(1, True)]
    await agent.send("and?")
    assert "reverted this change to f" in (told := server.last.texts("user")[1])
    assert ("+thirty" in told, "five" in told) == (True, False)
    await undo(agent, turns=2)
    assert path.read_text() == changed
    await undo(agent)
    assert path.read_text() == NUMBERS


async def test_the_users_later_edits_survive_or_stop_a_revert(use, make_agent, project):
    path, agent = write(project / "f", NUMBERS), await make_agent()
    await use(TWO_HUNKS, agent=agent)
    mine = write(path, "mine\n" + path.read_text().replace("five", "FIVE")).read_text()
    for hunk in (0, None):
        with pytest.raises(AgentError, match="edited since"):
            await revert(agent, "f", hunk)
    assert path.read_text() == mine
    await revert(agent, "f", 1)

    assert path.read_text() == mine.replace("thirty", "30")


@pytest.mark.parametrize(
    "command",
    [
        "echo new > made",
        "rm f",
        "rm -r folder",
        "chmod 755 f",
        "chmod 755 f; echo more >> f",
        "head -c 999 /dev/zero > f",
        "rm f; ln -s folder f",
        "mv f g",
        "head -c 11000000 /dev/zero > large",
    ],
)
async def test_any_kind_of_change_is_reverted_and_brought_back(use, make_agent, project, command):
    write(project / "f", NUMBERS), write(project / "folder/inner", "x")
    before, agent = state_of(project), await make_agent()
    await use(command, agent=agent)
    after, diffs = state_of(project), await agent.diffs()
    for diff in diffs:
        await agent.revert(diff, 0)

    assert (state_of(project), await agent.diffs()) == (before, [])
    for _ in diffs:
        await agent.undo_revert()
    assert state_of(project).items() - {(str(project / "folder"), before[str(project / "folder")])} <= after.items()
    assert await agent.diffs() == diffs


async def test_a_revert_is_refused_where_it_would_lose_or_miss_something(use, make_agent, project):
    agent = await make_agent()
    await use("echo a > made; echo a > other", agent=agent)
    made, stale = await agent.diffs()
    await use("echo b >> other", agent=agent)
    write(project / "made", "mine")

    with pytest.raises(AgentError, match="changed since"):
        await agent.revert(made, None)
    with pytest.raises(AgentError, match="out of date"):
        await agent.revert(stale, None)
    assert [Path(name).read_text() for name in ("made", "other")] == ["mine", "a\nb\n"]


async def test_rewinding_the_files_keeps_the_conversation_and_can_be_undone(use, make_agent, server, project):
    write(project / "f", NUMBERS), write(project / "folder/inner", "x")
    agent = await make_agent(YES, session="work")
    await use("echo 1 > kept", agent=agent)
    before = state_of(project)
    await use(TWO_HUNKS, "mv folder moved", agent=agent)
    await use("mkdir -p a/b; echo x > a/b/c", agent=agent)
    after, length = state_of(project), len(agent.messages)
    await agent.undo(2, "files")

    assert (state_of(project), [one.name for one in await agent.diffs()]) == (before, ["kept"])
    assert (len(agent.messages), "delete a/b/c" in agent.messages[-1].text) == (length + 1, True)
    await agent.close()
    await undo(await make_agent(session="work"))
    assert state_of(project) == after


async def test_rewinding_the_conversation_keeps_the_files_and_their_diff(use, make_agent, project):
    agent = await make_agent(session="work")
    await use("echo 1 > a", agent=agent)
    await use("echo 2 > b", agent=agent)
    after, diffs, length = state_of(project), await agent.diffs(), len(agent.messages)
    await agent.undo(1, "conversation")
    await agent.close()
    agent = await make_agent(session="work")

    assert (len(agent.messages), state_of(project), await agent.diffs()) == (length // 2, after, diffs)
    await redo(agent)
    assert ([turn.files for turn in agent.turns()], len(agent.messages)) == ([1, 1], length)
    await undo(agent)
    assert [path.name for path in project.iterdir()] == ["a"]


async def test_a_turn_whose_snapshots_have_expired_does_not_hide_later_changes(use, make_agent, monkeypatch):
    await use("echo 1 > old", agent=(agent := await make_agent(session="s")))
    await agent.close()
    monkeypatch.setattr(store, "time", SimpleNamespace(time=lambda: time.time() + 15 * store.DAY))
    await use("echo 2 > new", agent=(agent := await make_agent(session="s")))
    new, old = await agent.diffs()

    assert ("+2" in new.text, "no longer kept" in old.text) == (True, True)
