from tests.acp.editor import text_of
from tests.support.server import Say, call, tool
from tests.support.system import write
from tui_agent.acp.slash import COMMANDS


async def test_skills_are_offered_beside_the_commands(start, server, project):
    write(project / ".agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships it\n---\nTag and push.")
    thread = await (await start()).new()
    await thread.prompt("/ship now")
    (offered,) = thread.updates("available_commands_update")

    assert [one["name"] for one in offered["availableCommands"]] == [*COMMANDS, "ship"]
    assert "Tag and push." in server.last.texts("user")[0]


async def test_undo_asks_can_leave_a_file_and_can_be_redone(thread, server, project):
    server.script(Say("", [tool("write", path=name, content="x") for name in "ab"]))
    await thread.prompt("make them")
    thread.editor.answers += ["choose", "allow", "decline", "allow"]
    await thread.prompt("/undo")

    assert "[x] delete  a" in text_of(thread.asked[0]["toolCall"])
    assert [path.name for path in project.iterdir()] == ["b"]
    assert "no longer sees “make them”" in thread.text()
    await thread.prompt("/redo")
    assert (project / "a").exists()
    assert [card["title"] for card in thread.cards].count("write a") == 1


async def test_diff_shows_what_commands_changed_too(thread, server, project):
    write(project / "a", "old\n")
    server.script(call("bash", command="echo new > a"))
    await thread.prompt("go")
    await thread.prompt("/diff")

    assert thread.cards[-1]["title"] == "a +1 −1"
    assert thread.cards[-1]["content"] == [
        {"type": "diff", "path": str(project / "a"), "oldText": "old\n", "newText": "new\n"}
    ]


async def test_the_small_commands_do_their_work_without_the_model(start, server, project):
    thread = await (await start("--allow", "git status", "--allow", "ls")).new()
    for text in ("/rename A *title*", "/rules ls", "/rules", "/mode yolo", "/model", "/export out.md", "/compact"):
        assert await thread.prompt(text) == "end_turn"

    assert not server.requests
    assert "“A \\*title\\*”" in thread.text() and "```\ngit status  (this session)\n```" in thread.text()
    assert "* mock" in thread.text() and "nothing to compact" in thread.text()
    assert thread.updates("current_mode_update")[-1]["currentModeId"] == "yolo"
    assert "A *title*" in (project / "out.md").read_text()
    await thread.prompt("go")
    assert [one["title"] for one in thread.updates("session_info_update")] == ["A *title*"]


async def test_a_slow_step_shows_until_it_ends(start, server):
    thread = await (await start(prelude="from tui_agent.acp import narrator; narrator.SLOW = 0")).new()
    server.script(*["word " * 2000] * 3, Say("A summary", delay=0.02))
    for text in ("one", "two", "three", "/compact"):
        await thread.prompt(text)

    assert [(card["title"], card["status"]) for card in thread.cards] == [("Summarising", "completed")]


async def test_a_mistyped_command_is_answered_and_a_path_is_a_message(thread, server):
    for text, cause in (("/undoo", "Did you mean /undo"), ("/undo x", "takes a number"), ("/undo", "nothing to undo")):
        assert (await thread.prompt(text), cause in thread.text()) == ("end_turn", True)
    for text in (messages := ["/tmp is full", "/etc/hosts is wrong", "!touch a"]):
        await thread.prompt(text)

    assert server.last.texts("user") == messages
