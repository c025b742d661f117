import asyncio
import json

import pytest

from tests.acp.editor import Refused, text_of
from tests.acp.test_turns import image
from tests.providers.test_embedded import SCRIPTED_LLAMA_SERVER, put_on_path
from tests.support.server import Say, call, run
from tests.support.system import is_alive, pids_in, until, write
from tests.support.terminal import Terminal
from tui_agent.base.settings import Settings


def shown(thread):
    return [(card["title"], card["kind"], card["status"], card["content"]) for card in thread.cards]


async def test_a_loaded_session_shows_what_it_showed_and_goes_on(thread, start, server):
    thinking = Say("Looking.", ["echo one"], reasoning="Hmm")
    server.script(
        thinking, call("write", path="a", content="b\n"), call("task", prompt="sub"), run("false"), "x", "End"
    )
    await thread.prompt("go", image())
    await thread.editor.quit()
    loaded = await (await start()).load(thread.name)

    assert (loaded.text(), loaded.text("agent_thought_chunk"), shown(loaded)) == (thread.text(), "Hmm", shown(thread))
    assert [one["content"] for one in loaded.updates("user_message_chunk")] == [{"type": "text", "text": "go"}, image()]
    await loaded.prompt("more")
    assert len(server.last.texts("user")) == 2


async def test_resuming_replays_nothing_and_loading_an_open_session_replays_it(thread):
    await thread.prompt("go")
    await thread.call("close")
    resumed = await thread.editor.load(thread.name, method="session/resume")
    assert resumed.text("user_message_chunk") == ""

    await thread.editor.load(thread.name)
    assert resumed.text("user_message_chunk") == "go"


async def test_nothing_is_said_of_a_session_before_its_name_is_known(start):
    editor = await start()
    thread = await editor.new(mcpServers=[{"name": "x", "command": "/bin/false", "args": [], "env": []}])
    await until(lambda: thread.updates("available_commands_update"))

    assert editor.messages[1]["result"]["sessionId"] == thread.name
    assert "does not use MCP servers" in thread.text()


async def test_an_editor_that_shows_notices_gets_them_as_such(start):
    editor = await start(abilities={"session": {"notices": {}}})
    thread = await editor.new(mcpServers=[{"name": "x", "command": "/bin/false", "args": [], "env": []}])
    (notice,) = await until(lambda: thread.updates("notice"))

    assert ("MCP" in notice["title"], thread.text()) == (True, "")


async def test_a_session_from_the_editor_goes_on_on_the_screen(thread, server):
    server.script("Said in the editor")
    await thread.prompt("go")
    await thread.call("close")

    with Terminal("--url", server.url, "-c") as terminal:
        await terminal.shows("Said in the editor")


async def test_a_session_that_cannot_be_opened_says_why(thread, start, project, tmp_path):
    await thread.prompt("go")
    other = await start()
    for editor, name, folder, cause in (
        (other, "absent", project, "There is no session absent"),
        (other, "../escape", project, "cannot name a session"),
        (other, "", project, "cannot name a session"),
        (other, thread.name, project, "open in another tui-agent"),
        (other, thread.name, "relative", "absolute path of a folder"),
        (other, thread.name, project / "absent\0", "absolute path of a folder"),
        (thread.editor, thread.name, tmp_path, f"is open in {project}"),
    ):
        with pytest.raises(Refused, match=cause):
            await editor.load(name, folder)

    assert [path.stem for path in Settings().sessions_dir.iterdir()] == [thread.name]


async def test_sessions_are_listed_by_folder_and_in_pages(thread, project, tmp_path):
    for number in range(130):
        header = {"id": "a", "project": "/elsewhere", "created": "", "version": 2, "type": "session"}
        write(Settings().sessions_dir / f"s{number}.jsonl", json.dumps(header) + "\n")
    await thread.prompt("Fix\nthe parser")
    (alias := tmp_path / "alias").symlink_to(project)
    here = await thread.editor.call("session/list", cwd=str(alias))
    first = await thread.editor.call("session/list")
    second = await thread.editor.call("session/list", cursor=first["nextCursor"])

    assert [(one["sessionId"], one["cwd"], one["title"]) for one in here["sessions"]] == [
        (thread.name, str(alias), "Fix the parser")
    ]
    assert len({one["sessionId"] for page in (first, second) for one in page["sessions"]}) == 131
    assert "nextCursor" not in here | second


async def test_sessions_in_different_folders_work_at_once_and_apart(start, server, tmp_path):
    command = "touch here; until [ $(ls ../*/here | wc -l) = 4 ]; do sleep 0.01; done; pwd; [ -e stay ] && sleep 100; :"
    server.answer = lambda request: Say("done") if request.texts("result") else run(command)
    folders = [write(tmp_path / name / "AGENTS.md", f"Rules of {name}").parent for name in "abcd"]
    write(folders[0] / "stay", "")
    editor = await start("--mode", "yolo")
    threads = await asyncio.gather(*map(editor.new, folders))
    slow, *quick = [thread.begin(f"Rules of {folder.name}") for thread, folder in zip(threads, folders, strict=True)]

    assert await asyncio.gather(*quick) == [{"stopReason": "end_turn"}] * 3
    await threads[0].shows(str(folders[0]))
    threads[0].cancel()
    assert await slow == {"stopReason": "cancelled"}
    assert all(str(folder) in text_of(thread.cards[0]) for thread, folder in zip(threads, folders, strict=True))
    assert all(request.raw.count(request.texts("user")[0].encode()) == 2 for request in server.requests)


async def test_closing_a_session_ends_its_turn_and_its_jobs(thread, server, project):
    server.script(call("bash", command="echo $$ >> pids; sleep 100", background=True), run("echo $$ >> pids; sleep 99"))
    turn = thread.begin("go")
    pids = await pids_in(project / "pids", 2)
    await thread.call("close")

    assert (await turn, list(filter(is_alive, pids))) == ({"stopReason": "cancelled"}, [])
    with pytest.raises(Refused, match="is not open"):
        await thread.prompt("more")


async def test_sessions_share_one_embedded_model_until_the_last_closes(start, project, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, SCRIPTED_LLAMA_SERVER.replace('"pids", "w"', '"pids", "a"'))
    editor = await start("--local", str(write(project / "m.gguf", "GGUF")), url=None)
    first, second = await editor.new(), await editor.new()
    assert not (project / "pids").exists()
    await asyncio.gather(first.prompt("go"), second.prompt("go"))
    (pid,) = await pids_in(project / "pids", 1)

    await first.call("close")
    assert await second.prompt("more") == "end_turn"
    await second.call("close")
    await until(lambda: not is_alive(pid))
