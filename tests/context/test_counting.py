import os
from pathlib import Path

import pytest

from tests.support.server import run
from tests.support.system import until
from tui_agent.base.messages import User
from tui_agent.context.counting.tokenizer import VOCABULARY_FILE, Tokenizer


async def no_server(texts):
    return None


needs_vocabulary = pytest.mark.skipif(
    not Path(os.getenv("TIKTOKEN_CACHE_DIR", ""), VOCABULARY_FILE).exists(),
    reason="TIKTOKEN_CACHE_DIR holds no o200k_base vocabulary",
)


async def test_the_total_is_the_servers_count_plus_an_estimate_of_the_rest(make_agent, server):
    server.count_tokens = lambda _: 5000
    agent = await make_agent()
    await agent.send("go")
    assert (agent.conversation.used.tokens, agent.conversation.used.estimated) == (5010, False)
    agent.conversation.record(User("some words " * 100))
    used = agent.conversation.used

    assert 5150 < used.tokens < 5300
    assert sum(used.parts.values()) == pytest.approx(used.tokens, abs=3)


async def test_a_server_that_counts_nothing_still_moves_the_meter(make_agent, server):
    server.count_tokens = lambda _: 0
    server.script(run("seq 500"))
    agent = await make_agent()
    before = agent.conversation.used.tokens
    await agent.send("go")

    assert agent.conversation.used.estimated
    assert agent.conversation.used.tokens > before + 800


async def test_the_estimate_learns_from_the_servers_counts(make_agent, server):
    server.count_tokens = lambda request: len(request.raw) // 3
    agent = await make_agent()
    for _ in range(4):
        await agent.send("some plain words " * 300)
    agent.conversation.record(User("some plain words " * 3000))
    predicted = agent.conversation.used.tokens
    await agent.send(None)

    assert predicted == pytest.approx(len(server.last.raw) // 3, rel=0.07)


async def test_cost_and_cache_share_where_they_are_known(make_agent, server):
    server.pages["/v1/models"] = {"data": [{"id": "claude-sonnet-4-5"}]}
    server.count_tokens = lambda _: 100_001
    agent = await make_agent(api="anthropic")
    await agent.send("go")
    spent = agent.conversation.used.spent

    assert spent.cached_share > 0.99
    assert spent.cost == pytest.approx(0.1 * 0.30, rel=0.01)


async def test_with_the_download_off_and_no_vocabulary_nothing_is_started(monkeypatch):
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)

    assert await Tokenizer(no_server, may_download=False).count(["hello"]) is None


@needs_vocabulary
async def test_tiktoken_survives_awkward_text():
    tokenizer = Tokenizer(no_server, may_download=False)
    counts = await tokenizer.count(["hello world", "<|endoftext|>", " " * 1_000_000])

    assert counts[0] == 2
    assert all(counts)


@needs_vocabulary
async def test_tiktoken_counts_for_a_server_that_does_not(make_agent, server):
    server.count_tokens = lambda _: 0
    agent = await make_agent()
    await agent.send("hello" + " world" * 999)

    await until(lambda: agent.conversation.tally.of(agent.session.messages[0]) == 1006)


async def test_rebuilding_the_view_teaches_the_estimate_nothing_new(make_agent, server):
    server.count_tokens = lambda request: len(request.raw) // 3
    agent = await make_agent()
    for _ in range(2):
        await agent.send("some plain words " * 50)
    before = agent.conversation.tally.of(sample := User("more words " * 1000))
    agent.conversation._rebuild()

    assert agent.conversation.tally.of(sample) == before
