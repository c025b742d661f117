"""Room goes to what is being read, and the screen says what it knows."""

import os
import re

import pytest

from tests.support.server import Say, run, tool
from tests.support.system import write
from tests.support.terminal import Terminal


async def test_at_80x24_output_is_open_only_while_it_is_news(start, server, project):
    server.script(run("seq 50; until [ -e go ]; do sleep 0.05; done"), "The answer.")
    async with start((80, 24)) as screen:
        output, conversation = screen.app.output, screen.app.conversation
        await screen.send("go")
        await screen.until(lambda: output.size.height == 7)
        write(project / "go", "")
        await screen.until(lambda: (conversation.size.height, output.size.height) == (13, 1))
        await screen.press("ctrl+o")
        await screen.until(lambda: output.size.height == 12)
        await screen.press("ctrl+s", "ctrl+o")
        await screen.turn("again")
        assert output.size.height == 12
        await screen.press("ctrl+s")

        await screen.until(lambda: output.size.height == 1)


async def test_an_empty_output_pane_is_narrow_and_a_long_command_is_whole(start, server):
    server.script(run("true " + "--option " * 20 + "last-word"))
    async with start((160, 45)) as screen:
        assert screen.app.output.outer_size.width == 38
        await screen.turn("go")

        assert "last-word" in "".join(row.line.text for _, row in screen.app.conversation.shown)


async def test_an_approval_leaves_the_draft_in_view_and_a_declined_card_says_why(start, server):
    server.script(run("echo one", "echo two"))
    async with start((80, 24), mode="ask", allow=("echo one",)) as screen:
        await screen.send("go")
        await screen.asks("echo two")
        await screen.until(lambda: screen.app.conversation.size.height >= 13)
        await screen.type("my draft")
        await screen.asks("echo two")
        dialog, prompt = screen.app.screen.query_one("#approval"), screen.app.prompt
        await screen.until(lambda: dialog.region.bottom == prompt.region.y)
        await screen.answer("t")
        await screen.turn("not that one")

        await screen.shows("You said: not that one", "my draft")


async def test_search_counts_its_matches(start, server):
    server.script(run("seq 200000"), "one fish\n\ntwo fish, red fish")
    async with start() as screen:
        await screen.turn("go")
        await screen.press("tab")
        await screen.send("/fish")
        await screen.shows("1 of 3")
        await screen.press("n")
        await screen.shows("2 of 3")
        await screen.press("ctrl+o", "g")
        await screen.send("/9999")
        await screen.shows("1 of 38")
        await screen.press("N")

        await screen.shows("38 of 38")


async def test_cards_say_how_much_was_read_and_a_turn_ends_with_one_line(start, server, project):
    write(project / "long", "x\n" * 3000), write(project / "short", "a\nb\n")
    reads = tool("read", path="long", offset=11, limit=10), tool("read", path="short")
    server.script(Say("", [*reads, "mkdir d; touch d/a b"]))
    async with start() as screen:
        await screen.turn("go")
        await screen.shows("lines 11–20 of 3,000", "all 2 lines")

        assert re.search(r"─ 2 files changed \(/diff\) · [\d.]+m?s · [\d.]+k tokens", screen.text)


async def test_effort_is_sent_shown_and_stored(start, server):
    async with start(session="work") as screen:
        await screen.turn("/effort hihg")
        await screen.shows("Did you mean high?")
        await screen.turn("/effort high")
        await screen.turn("go")
        assert server.last.body["reasoning_effort"] == "high"
    async with start(session="work") as screen:
        await screen.shows("effort high")
        await screen.turn("/effort default")
        await screen.turn("go")

        assert ("reasoning_effort" in server.last.body, "effort default" in screen.text) == (False, False)


@pytest.mark.parametrize(("code", "said"), [(0, "Copied the message"), (1, "Offered the message")])
async def test_copied_is_said_only_when_a_clipboard_took_it(server, project, code, said):
    write(project.parent / "bin/pbcopy", f"#!/bin/sh\ncat >/dev/null; exit {code}").chmod(0o755)
    path = f"{project.parent}/bin:{os.environ['PATH']}"
    with Terminal("--url", server.url, "go", SSH_CONNECTION="", PATH=path) as terminal:
        await terminal.shows("no files changed")
        terminal.type("\ty")

        await terminal.shows(said)
