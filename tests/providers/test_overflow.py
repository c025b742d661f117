"""Servers that do not say plainly that a prompt is too long."""

import pytest

from tests.support.server import Raw, Say, refusal
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice

PROSE = "The quick brown fox jumps over the lazy dog, and then rests. "  # About 14 tokens.


def notices(agent):
    return " ".join(notice.text for notice in agent.user.saw(Notice))


def cut_at(server, window):
    server.count_tokens = lambda request: min(len(request.raw) // 4, window)


@pytest.mark.parametrize(("api", "window"), [("chat", 4096), ("chat", 3900), ("responses", 4096)])
async def test_a_cut_prompt_gives_the_window_and_is_sent_again_to_fit(make_agent, server, project, api, window):
    cut_at(server, window)
    server.script(PROSE * 700, Say("", ["touch x"]))
    agent = await make_agent(api=api)
    await agent.send("one")

    assert (await agent.send("two")).text == "done"
    assert (agent.link.model.server.window.tokens, (project / "x").exists()) == (window, False)
    assert len(server.last.raw) // 4 < window
    assert f"counted {window:,} tokens" in notices(agent)


@pytest.mark.parametrize("window", [8192, 9000])
async def test_a_prompt_that_grows_slowly_is_caught_soon_after_it_is_first_cut(make_agent, server, window):
    cut_at(server, window)
    server.answer = lambda request: Say(PROSE * 40 if b'"tools"' in request.raw else "A summary.")
    agent = await make_agent()
    for _ in range(22):
        await agent.send("more")

    assert agent.link.model.server.window.tokens == window
    assert max(len(request.raw) for request in server.requests) // 4 < window * 1.35


async def test_a_message_that_cannot_fit_is_an_error_and_a_new_connection_starts_afresh(make_agent, server):
    cut_at(server, 4096)
    with pytest.raises(AgentError, match=r"counted 4,096 tokens .* serve a larger window"):
        await (await make_agent()).send(PROSE * 700)
    cut_at(server, 32_768)

    assert (await (await make_agent()).send(PROSE * 700)).text == "done"


async def test_a_count_too_low_to_be_a_window_is_only_pointed_out(make_agent, server):
    server.count_tokens = lambda _: 33
    agent = await make_agent()
    for _ in range(2):
        await agent.send(PROSE * 400)

    assert notices(agent).count("may have dropped") == 1
    assert (agent.link.model.server.window.tokens, len(server.requests)) == (100_000, 2)


async def test_a_server_that_leaves_its_cache_out_of_the_count_keeps_its_window(make_agent, server):
    counts = [9000, 2500]
    server.count_tokens = lambda _: counts.pop(0)
    agent = await make_agent()
    await agent.send(PROSE * 600)
    await agent.send(PROSE * 170)

    assert agent.link.model.server.window.tokens == 100_000


@pytest.mark.parametrize("filler", ["=", " ", "\n", "." * 70 + "\n"])
async def test_text_that_makes_few_tokens_is_not_taken_for_a_cut(make_agent, server, filler):
    server.count_tokens = lambda _: 2500
    agent = await make_agent()
    await agent.send(f"a{filler * (30_000 // len(filler))}b")

    assert (notices(agent), len(server.requests)) == ("", 1)


async def test_a_service_that_never_cuts_is_not_suspected(make_agent, service):
    server = service("https://api.openai.com/v1")
    cut_at(server, 4096)

    assert (await (await make_agent(url=server.url, model="gpt-4o")).send(PROSE * 700)).text == "done"


async def test_a_large_image_is_not_taken_for_a_cut(make_agent, server, project):
    (project / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 1000)
    server.count_tokens = lambda _: 2048
    agent = await make_agent()
    await agent.send("See @shot.png")

    assert (notices(agent), len(server.requests)) == ("", 1)


@pytest.mark.parametrize("error", [refusal("E1234"), Raw(b"", 400), Raw(b"<h1>Too large</h1>", 413)])
async def test_an_unexplained_refusal_of_the_largest_request_gets_a_smaller_try(make_agent, server, error):
    server.script(PROSE * 400)
    server.refuse({(PROSE * 400).encode(): error})
    agent = await make_agent()
    await agent.send("one")

    assert (await agent.send("two")).text == "done"
    assert "may have been too long" in notices(agent)


async def test_there_is_only_one_smaller_try(make_agent, server):
    server.script(PROSE * 400)
    agent = await make_agent()
    await agent.send("one")
    server.refuse({b'"tools"': refusal("E1234")})

    with pytest.raises(AgentError, match="E1234"):
        await agent.send(PROSE * 400)
    assert sum("tools" in request.body for request in server.requests) == 3


async def test_a_refusal_that_names_a_setting_gets_no_smaller_try(make_agent, server):
    server.script(PROSE * 400, refusal("Bad schema", param="tools[0].parameters"))
    agent = await make_agent()
    await agent.send("one")

    with pytest.raises(AgentError, match="Bad schema"):
        await agent.send("two")
    assert len(server.requests) == 2


async def test_an_overflow_of_the_room_kept_for_the_reply_asks_for_less(make_agent, server):
    server.pages["/v1/models"] = {"data": [{"id": "mock"}]}
    server.refuse({b'"max_tokens":32000': refusal("This model's maximum context length is 16384 tokens")})
    await (await make_agent(api="anthropic")).send("go")

    assert server.last.body["max_tokens"] == 8192
