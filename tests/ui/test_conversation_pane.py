import threading

from tests.support.server import Say
from tui_agent.base.messages import Reply, User
from tui_agent.sessions.session import Session

SOURCE = "Some **bold** words " + "and more " * 20 + "end.\n\n```go\nfunc f() {\n\treturn\n}\n```\n\n```\nsecond\n```"


async def test_scrolling_up_holds_the_view_and_end_follows_again(start, server):
    text = "".join(f"row {n:03}\n\n" for n in range(200))
    server.script(Say(text, pause_after=150, until=(release := threading.Event())))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("row 080")
        await screen.press("pageup")
        held = [row.line.text for _, row in screen.app.conversation.shown]
        release.set()
        await screen.idle()

        assert [row.line.text for _, row in screen.app.conversation.shown] == held
        await screen.shows("more below")
        await screen.press("end")
        await screen.shows("row 199")


async def test_keys_copy_the_source(start, server):
    server.script(SOURCE)
    async with start() as screen:
        await screen.turn("go")
        copied = []
        await screen.press("tab")
        for key in "ycc":
            await screen.press(key)
            copied.append(screen.app.clipboard)

        assert copied == [SOURCE, "func f() {\n\treturn\n}", "second"]


async def test_the_mouse_copies_the_source_with_no_wrap_breaks(start, server):
    server.script(SOURCE)
    async with start() as screen:
        await screen.turn("go")

        async def drag(start, end):
            await screen.pilot.mouse_down("#conversation", start)
            await screen.pilot.mouse_up("#conversation", end)
            return screen.app.clipboard

        assert await drag((2, 3), (60, 25)) == SOURCE
        assert await drag((7, 3), (10, 3)) == "bold"


async def test_reasoning_folds(start, server):
    server.script(Say("Answer.", reasoning="Private thought."))
    async with start() as screen:
        await screen.turn("go")
        await screen.shows("Private thought.")
        await screen.press("tab", "[", "enter")

        await screen.until(lambda: "Private" not in screen.text and "▸ Thinking" in screen.text)


async def test_a_long_session_is_searched_and_resized_whole(start, configure, project):
    session = Session(configure().sessions_dir, "long", str(project))
    for n in range(2500):
        session.append(User(f"question {n}?"))
        session.append(Reply(f"answer **{n}** 日本語"))
    session.close()
    async with start(session="long", context_window=1_000_000) as screen:
        await screen.shows("answer 2499")
        await screen.press("tab")
        await screen.send("/question 17?")
        await screen.shows("answer 17 ")
        await screen.pilot.resize_terminal(80, 24)
        await screen.press("g")

        await screen.shows("question 0?")
        assert len(screen.app.screen.query("*")) < 25
