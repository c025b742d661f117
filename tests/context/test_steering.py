import random

import pytest

from tests.support.front_end import YES
from tests.support.server import APIS, Say, run


async def test_a_drop_and_a_restore_show_in_the_next_request(make_agent, server):
    server.script(run("echo BULK''Y"), "ok")
    agent = await make_agent()
    await agent.send("go")
    agent.steer(2, "dropped")
    await agent.send("again")
    assert b"BULKY" not in server.last.raw
    agent.steer(2, "kept")
    await agent.send("again")

    assert b"BULKY" in server.last.raw


@pytest.mark.parametrize("api", APIS)
async def test_any_steering_leaves_a_request_that_servers_accept(make_agent, server, api):
    rng, agent = random.Random(api), await make_agent(api=api)
    for _ in range(15):
        server.script(Say(rng.choice(["", "Looking."]), ["true"] * rng.randint(1, 3), reasoning="Hmm."), "ok")
        await agent.send("go")
        for _ in range(8):
            fate = rng.choice(["dropped", "dropped", "kept", "pinned"])
            agent.steer(rng.randrange(len(agent.session.messages)), fate)

    assert (len(server.requests), server.rejections) == (30, [])


async def test_dropping_a_reply_while_its_call_runs_leaves_a_valid_request(make_agent, server):
    server.script(run("echo hi"))
    agent = await make_agent(lambda: agent.steer(1, "dropped") or YES, mode="ask")
    await agent.send("go")

    assert server.results[0].endswith("hi")
