"""What spares the user the wait for a local server."""

import json
import threading

import pytest

from tests.support.screen import open_screen
from tests.support.server import Say, sse
from tests.support.system import until
from tui_agent.base.events import Progress


@pytest.mark.parametrize("guidance", ["on", "off"])
@pytest.mark.parametrize("kind", ["llama_cpp", "ollama"])
async def test_a_local_server_reads_all_but_the_users_words_beforehand(configure, server, kind, guidance):
    getattr(server, f"pose_as_{kind}")()
    async with open_screen(configure(guidance=guidance)) as screen:
        await until(lambda: server.requests)
        await screen.turn("hello")
        ahead, real = (request.body for request in server.requests)

        assert len(screen.app.controller.agent.messages) == 2
    assert ahead.get("max_tokens") == 1 or ahead["options"]["num_predict"] == 1
    assert (ahead.get("tools"), ahead["messages"][:-1]) == (real.get("tools"), real["messages"][:-1])
    assert real["messages"][-1]["content"].startswith(ahead["messages"][-1]["content"].replace("…", "hello"))


async def test_it_reads_a_resumed_conversation(make_agent, server):
    server.pose_as_llama_cpp()
    await (first := await make_agent(session="work")).send("earlier")
    await first.close()
    await (again := await make_agent(session="work")).connect()
    await again.get_ready()
    await until(lambda: server.count == 2)

    assert server.last.texts("user")[0] == "earlier"


async def test_a_real_request_does_not_wait_for_that(make_agent, server):
    server.pose_as_llama_cpp()
    server.script(Say("never", until=threading.Event()), "answered")
    await (agent := await make_agent()).connect()
    await agent.get_ready()
    await until(lambda: server.requests)

    assert (await agent.send("now")).text == "answered"


@pytest.mark.parametrize("model", ["mock", "big:cloud"])
async def test_a_server_that_may_charge_is_sent_nothing(make_agent, server, model):
    if "cloud" in model:
        server.pose_as_ollama()
    await (agent := await make_agent(model=model)).connect()
    await agent.get_ready()

    assert agent.link._reading is None


async def test_progress_through_a_long_prompt_is_shown(make_agent, server):
    server.pose_as_llama_cpp()
    progress = {"choices": [{"delta": {}}], "prompt_progress": {"total": 5000, "cache": 1000, "processed": 2000}}
    server.script(sse(progress, {"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]}))
    agent = await make_agent()
    await agent.send("word " * 2000)
    await agent.send("and one more")

    assert [request.body.get("return_progress") for request in server.requests] == [True, None]
    assert Progress("The model is reading: 25% of 4,000 tokens") in agent.user.saw(Progress)


async def test_the_servers_own_tokenizer_counts(make_agent, server):
    server.pose_as_llama_cpp()
    server.pages["/tokenize"] = lambda asked: {"tokens": [1] * len(json.loads(asked.body)["content"])}
    await (agent := await make_agent()).connect()

    assert await agent.link.count_tokens(["abc", ""]) == [3, 0]
