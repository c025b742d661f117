"""Features that are reached through the screen: diffs, undo, the context pane, sessions, sub-agents and memory."""

import threading

from tests.support.server import Say, call, run, tool
from tests.support.system import write
from tests.tools.test_subagents import delegate


async def test_approve_a_diff_see_it_undo_it_and_redo_it(start, server, project):
    path = write(project / "a.py", "-- old\nx = 1\n")
    server.script(call("edit", path="a.py", old="-- old\nx = 1", new="x = 2"))
    async with start(mode="ask") as screen:
        await screen.send("bump it")
        await screen.asks("Change a.py?", "1 - -- old", "2 - x = 1", "1 + x = 2")
        await screen.answer("y")
        await screen.idle()
        await screen.shows("1 + x = 2")
        await screen.send("/diff")
        await screen.shows("1 file · +1 −2", "a.py")
        await screen.press("escape")
        await screen.idle()
        await screen.send("/undo")
        await screen.asks("change  a.py")
        await screen.answer("y")
        await screen.idle()
        assert (path.read_text(), screen.app.prompt.text) == ("-- old\nx = 1\n", "bump it")
        await screen.send("/redo")
        await screen.asks("Redo")
        await screen.answer("y")

        await screen.shows("1 + x = 2")
        assert path.read_text() == "x = 2\n"


async def test_the_context_pane_sorts_opens_drops_and_pins(start, server):
    server.script(run("seq 1500"))
    async with start() as screen:
        await screen.turn("go")
        await screen.press("ctrl+g", "s")
        await screen.shows("by size", "output       bash seq 1500")
        await screen.press("enter")
        await screen.shows("Command succeeded")
        await screen.press("escape", "d")
        await screen.shows("dropped · bash seq", "┊● $ seq", "no longer sees")
        await screen.press("s", "G", "p", "ctrl+g")
        await screen.turn("again")

        assert "Output removed" in server.results[0]
        assert screen.app.controller.agent.fates == {2: "dropped", 3: "pinned"}


async def test_compact_keeps_the_history_on_screen(start, server):
    server.script(run("true", text="Early words."), "ok", "THE SUMMARY")
    async with start() as screen:
        await screen.turn("go")
        await screen.turn("/compact tests")

        await screen.shows("┊Early words.", "Summary of the earlier work", "Compacted")


async def test_a_message_too_large_stays_in_the_prompt(start, server):
    async with start(context_window=4096) as screen:
        await screen.paste("word " * 9000)
        await screen.turn("")

        await screen.shows("has room for")
        assert (screen.app.prompt.message, server.requests) == ("word " * 9000, [])


async def test_resume_searches_contents_then_fork_and_export(start, server, project):
    server.script("about zebras", "about ```yaks", "about owls")
    async with start() as screen:
        for text in ("first topic", "second topic", "/new", "another session"):
            await screen.turn(text)
    async with start(resume=True, wait=False) as screen:
        await screen.shows("first topic", "another session")
        await screen.turn("ZEBRAS")
        await screen.turn("/export notes.md")
        await screen.send("/fork")
        await screen.shows("Branch from")
        await screen.turn("second")
        await screen.press("end")
        await screen.turn(" again")

    assert server.last.texts("user") == ["first topic", "second topic again"]
    assert "## User\n\nsecond topic\n\n## Assistant\n\nabout ```yaks" in (project / "notes.md").read_text()


async def test_a_subagents_card_is_live_and_opens_its_transcript(start, server):
    release = threading.Event()
    delegate(
        server,
        "survey",
        each=lambda _, r: Say("Inner answer.", until=release) if r.texts("result") else run("echo in''ner"),
    )
    async with start(session="work") as screen:
        await screen.send("go")
        await screen.shows("task survey", "1 call", "$ echo in''ner", "▕ inner")
        release.set()
        await screen.idle()
    async with start(session="work") as screen:
        await screen.press("tab", "[", "enter")

        await screen.shows("Inner answer.", "▕ inner")


async def test_memories_are_shown_edited_and_forgotten(start, server):
    server.script(Say("", [tool("remember", fact="Deploys go through staging")]))
    async with start() as screen:
        await screen.turn("note it")
        await screen.turn("deploy to staging")
        await screen.shows("Remembered #1")
        await screen.send("/memory")
        for shown, keys in (("Memories", ""), ("From session", " first"), ("staging first  #1", "")):
            await screen.shows(shown)
            await screen.send(keys)
        await screen.shows("From your edit")
        await screen.press("ctrl+u", "enter")

        await screen.shows("There are no memories")


async def test_a_skill_completes_and_runs_as_a_command(start, server, project):
    write(project / ".agents/skills/release/SKILL.md", "---\ndescription: Cut a release\n---\nTHE STEPS")
    async with start() as screen:
        await screen.type("/rel")
        await screen.shows("Cut a release")
        await screen.turn("")

        assert "THE STEPS" in server.last.texts("user")[0]


async def test_diff_shows_a_turn_that_is_still_at_work(start, server):
    server.script(run("seq 3 > numbers"), Say("never", until=threading.Event()))
    async with start() as screen:
        await screen.send("go")
        await screen.until(lambda: len(server.requests) == 2)
        await screen.send("/diff")

        await screen.shows("1 file · +3 −0", "numbers (new)")


async def test_a_new_session_names_the_jobs_that_it_stopped(start):
    async with start() as screen:
        await screen.turn("!sleep 99 &")
        await screen.send("/clear")
        await screen.shows("Stop 1 running job?")
        await screen.press("y")

        await screen.shows("Stopped the last session's job: sleep 99 &")


async def test_what_is_found_wrong_while_a_session_opens_stays_on_screen(start, project):
    write(project / ".agents/skills/broken/SKILL.md", "no front matter")
    async with start() as screen:
        await screen.shows("Skipped a skill")
        await screen.turn("/new")

        await screen.shows("Skipped a skill")


async def test_a_skill_keeps_a_name_that_is_also_an_alias(start, server, project):
    write(project / ".agents/skills/clear/SKILL.md", "---\nname: clear\ndescription: Clears caches\n---\nThe steps.")
    async with start() as screen:
        await screen.turn("/clear")

        assert "The steps." in server.last.texts("user")[0]


async def test_reasoning_stays_folded_in_the_next_session(start, server):
    server.script(Say("Done.", reasoning="Pondering."))
    async with start() as screen:
        await screen.press("tab", "z", "escape")
        await screen.turn("/new")
        await screen.turn("go")
        await screen.shows("▸ Thinking")

        assert "Pondering." not in screen.text


async def test_space_leaves_a_file_out_of_an_undo(start, server, project):
    server.script(run("touch a b"), "done", run("touch c"))
    async with start() as screen:
        await screen.turn("one")
        await screen.turn("two")
        await screen.send("/undo 2")
        await screen.asks("Undo “one” and 1 later turn?", "[x] delete  b")
        await screen.press("down", "space")
        await screen.shows("[ ] delete  b")
        await screen.answer("y")

        await screen.shows("Undone, but for 1 file")
        assert [path.name for path in project.iterdir()] == ["b"]


async def test_a_sessions_rule_ends_with_it(start, server):
    server.script(run("echo 1"), "done", run("echo 2"))
    async with start(mode="ask", allow=["ls"]) as screen:
        await screen.send("go")
        await screen.asks("echo 1")
        await screen.answer("a")
        await screen.turn("")
        await screen.send("/new\ngo")

        await screen.asks("echo 2")
        assert [one.rule for one in screen.app.controller.agent.rules()] == ["ls"]


async def test_the_picker_searches_what_was_said_renames_deletes_and_marks_forks(start, server, configure):
    server.script(Say("about yaks", reasoning="hmm"), "about reasoning")
    async with start() as screen:
        for text in ("first topic", "/new", "second topic", "/rename The second"):
            await screen.turn(text)
        await screen.send("/fork")
        await screen.shows("Branch from")
        await screen.turn("about")
        await screen.send("/resume")
        await screen.shows("The second", "fork · this session", "first topic")
        await screen.type("reasoning")
        await screen.until(lambda: "first topic" not in screen.text)
        await screen.press("ctrl+u", "y", "a", "k")
        await screen.until(lambda: "The second  " not in screen.text and "first topic" in screen.text)
        await screen.press("ctrl+r")
        await screen.shows("As the list")
        await screen.send(" again")
        await screen.shows("first topic again", "The second  ")
        await screen.press("up", "ctrl+d")
        await screen.shows("Delete “first topic again”?")
        await screen.press("down", "enter")

        await screen.until(lambda: len(list(configure().sessions_dir.iterdir())) == 2)
