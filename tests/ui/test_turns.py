import threading

import pytest

from tests.support.server import Raw, Say, run
from tests.support.system import unused_url, write
from tui_agent.ui import beacon


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_send_approve_and_read_the_answer(start, server, project, size):
    write(project / "config.ini", "port = 8431\n")
    server.script(Say("", ["cat config.ini"], reasoning="Look first."), "It is **8431**.")
    server.count_tokens = lambda _: 25_000
    async with start(size, mode="ask") as screen:
        await screen.send("Which port?")
        await screen.asks("cat config.ini", "Look first.")
        await screen.answer("y")

        await screen.shows("port = 8431", "exit 0", "It is 8431.", "25%", "25,010")


async def test_escape_interrupts_a_command(start, server):
    server.script(run("echo begun; sleep 100"))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("1  begun", "Running a command")
        await screen.press("escape")

        await screen.shows("stopped", "Enter goes on")


async def test_at_max_iter_it_offers_to_go_on(start, server):
    server.script(run("true"), run("true"), "finished")
    async with start(max_iter=1) as screen:
        await screen.send("go")
        await screen.asks("Go on?")
        await screen.answer("y")
        await screen.asks("Go on?")
        await screen.answer("n")
        await screen.shows("Stopped at --max-iter")
        await screen.turn("")

        await screen.shows("finished")


async def test_a_failed_message_goes_back_to_the_prompt_and_is_sent_once(start, server):
    server.script(Raw({"error": {"message": "bad [/key]"}}, 401))
    async with start() as screen:
        await screen.turn("my task")
        await screen.shows("bad [/key]", "No key was sent")
        assert screen.app.prompt.text == "my task"
        await screen.turn("")

        assert server.last.texts("user") == ["my task"]


async def test_with_no_server_the_app_stays_up(start):
    async with start(url=unused_url()) as screen:
        await screen.turn("my task")

        await screen.shows("Cannot connect")
        assert screen.app.prompt.text == "my task"


async def test_a_retry_is_visible_and_shows_no_text_twice(start, server):
    server.script(Say("Hello there", drop_after=2), "Hello there")
    async with start() as screen:
        await screen.turn("go")

        await screen.shows("Retrying")
        assert screen.text.count("Hello") == 1


async def test_a_message_sent_meanwhile_is_queued_for_the_next_round(start, server):
    server.script(Say("", ["true"], until=(release := threading.Event())))
    async with start() as screen:
        await screen.send("go")
        await screen.send("also this")
        await screen.shows("queued also this")
        release.set()
        await screen.idle()

        assert [turn.kind for turn in server.last.turns[-2:]] == ["result", "user"]
        assert "queued" not in screen.text


async def test_escape_returns_a_queued_message_to_the_prompt(start, server):
    server.script(Say("never", until=threading.Event()))
    async with start() as screen:
        await screen.send("go")
        await screen.until(lambda: server.requests)
        await screen.send("also this")
        await screen.press("escape")
        await screen.idle()

        assert screen.app.prompt.text == "also this"


async def test_a_session_comes_back_with_its_commands(start, server):
    server.script(run("echo fir''st", "echo sec''ond"), "Both ran.")
    async with start(session="work") as screen:
        await screen.turn("run them")
    async with start(continue_last=True) as screen:
        await screen.shows("run them", "Both ran.", "second")
        await screen.press("ctrl+o", "[")

        await screen.shows("first")


async def test_the_users_own_command_is_shown_and_told_to_the_model(start, server):
    async with start(mode="ask") as screen:
        await screen.turn("!echo mi''ne")
        await screen.shows("mine", "exit 0")
        assert not server.requests
        await screen.turn("see?")

        assert server.last.texts("user")[0].endswith("\nmine")


async def test_new_starts_afresh_and_a_mistyped_command_is_kept(start, server):
    async with start() as screen:
        await screen.turn("one")
        await screen.turn("/new")
        await screen.shows("What shall we work on?")
        await screen.turn("two")
        await screen.turn("/rulse")

        await screen.shows("Did you mean /rules?")
        assert (server.last.texts("user"), screen.app.prompt.text) == (["two"], "/rulse")


async def test_the_bell_rings_only_for_a_user_who_is_away(start, server, monkeypatch):
    server.script(run("true"), run("true"))
    monkeypatch.setattr(beacon, "LONG_TURN", 0)
    async with start(mode="ask") as screen:
        rings = []
        screen.app.bell = lambda: rings.append(screen.app.app_focus)
        await screen.send("go")
        await screen.asks("true")
        assert not rings
        screen.app.app_focus = False
        screen.app.approvals.dialog.answer("y")
        await screen.until(lambda: len(rings) == 1)
        await screen.asks("true")
        screen.app.approvals.dialog.answer("y")

        await screen.until(lambda: len(rings) == 2)


async def test_markup_and_escapes_stay_text_everywhere(start, server, project):
    nasty = "[/etc/hosts] list[int] \x1b]52;c;eA==\x07"
    write(project / f"{nasty[13:]}.txt", "x")
    server.pages["/v1/models"] = {"data": [{"id": nasty}]}
    server.script(Say(nasty, [f"echo '{nasty}'", (nasty, {})], reasoning=nasty), Raw({"error": nasty}, 400))
    async with start((200, 60), mode="ask") as screen:
        await screen.paste(nasty)
        await screen.shows("[/etc/hosts] list[int] ␛]52")
        await screen.send("")
        await screen.asks("echo '[/etc/hosts] list[int] ␛]52;c;eA==␇'")
        await screen.answer("e")
        assert "\x1b" not in screen.text
        await screen.turn("")
        await screen.type("@list")
        await screen.shows('@"list[int] ␛]52')

        assert screen.text.count("[/etc/hosts] list[int] ␛]52") >= 7
        assert "\x1b" not in screen.text


async def test_an_interruption_before_the_turn_has_started_leaves_it_ready(start, server):
    server.script(Say("never", until=threading.Event()))
    async with start() as screen:
        screen.app.controller.submit("go")
        screen.app.controller.interrupt()
        await screen.idle()

        await screen.until(lambda: screen.app.prompt.text == "go")


async def test_up_takes_back_a_queued_message_and_escape_keeps_commands_out_of_the_prompt(start, server):
    server.script(Say("never", until=threading.Event()))
    async with start() as screen:
        await screen.send("go")
        await screen.until(lambda: server.requests)
        await screen.send("one\ntwo")
        await screen.press("up")
        assert (screen.app.prompt.text, screen.queued) == ("two", ["one"])
        await screen.send("\n!true\n/undo")
        await screen.press("escape")
        await screen.shows("Not run: !true, /undo")

        assert screen.app.prompt.text == "one\ntwo"
