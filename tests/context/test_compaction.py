import asyncio
import threading
from itertools import pairwise

import pytest

from tests.support.long_task import LongTask
from tests.support.server import APIS, Raw, Say, run
from tests.support.system import until
from tui_agent.base.errors import AgentError


@pytest.mark.parametrize(("rounds", "window"), [(300, 16_000), (30, 4096)])
async def test_a_long_task_finishes_in_a_small_window(make_agent, server, rounds, window):
    task = LongTask(server, rounds, window)
    answer = await (await make_agent(max_iter=1000)).send("THE TASK")

    assert (answer.text, task.overflows) == ("finished", 0)
    assert server.last.texts("user")[0] == "THE TASK"


@pytest.mark.parametrize("api", APIS)
async def test_most_requests_extend_the_last_one(make_agent, server, api):
    LongTask(server, 100, 32_768)
    await (await make_agent(max_iter=1000, api=api)).send("THE TASK")
    extending = [after.raw.startswith(before.raw[:-2]) for before, after in pairwise(server.requests)]

    assert 0.85 <= sum(extending) / len(extending) < 1


async def test_old_output_first_becomes_a_stub_that_names_its_log(make_agent, server):
    task = LongTask(server, 25, 32_768)
    agent = await make_agent()
    await agent.send("THE TASK")

    assert agent.session.messages[2].run.log in server.results[0]
    assert (len(server.results[0]) < 300, task.summaries) == (True, 0)
    assert len(agent.session.messages[2].text) > 1000


@pytest.mark.parametrize("summary", [Say("lol"), Say(""), Say("word " * 50_000)])
async def test_the_users_words_and_pins_outlast_any_summary(make_agent, server, project, summary):
    (project / "AGENTS.md").write_text("THE RULES")
    server.script(run("echo PINNED"), "ok")
    agent = await make_agent(max_iter=1000, context_window=8000)
    await agent.send("FIRST")
    agent.steer(2, "pinned")
    task = LongTask(server, 80, 8000, summary=summary)
    await agent.send("SECOND")

    assert task.summaries
    assert server.last.texts("user")[:2] == ["FIRST", "SECOND"]
    assert server.results[0].endswith("PINNED")
    assert "THE RULES" in server.last.texts("system")[0]


async def test_an_overflow_leads_to_compaction_and_a_retry(make_agent, server):
    task = LongTask(server, 30, 8000)
    server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": 100_000}]}
    agent = await make_agent()

    assert (await agent.send("THE TASK")).text == "finished"
    assert (task.overflows, agent.conversation.used.window) == (1, 8000)


async def test_an_overflow_that_nothing_cures_ends(make_agent, server):
    server.script(run("seq 1000"), "ok")
    agent = await make_agent()
    await agent.send("one")
    server.answer = lambda _: Raw({"error": {"code": "context_length_exceeded"}}, 400)

    with pytest.raises(AgentError, match="larger window"):
        await agent.send("two")
    assert agent.session.fates == {}


async def test_a_message_too_large_is_refused_before_sending(make_agent, server):
    agent = await make_agent(context_window=4096)

    with pytest.raises(AgentError, match="has room for"):
        await agent.send("word " * 6000)
    assert (server.requests, agent.session.messages) == ([], [])


async def test_when_the_users_words_fill_the_window_the_task_and_the_latest_stay(make_agent, server):
    agent = await make_agent(context_window=8000)
    for number in range(12):
        await agent.send(f"message {number} " + "some more words " * 300)

    said = [text.split()[1] for text in server.last.texts("user")]
    assert (said[0], said[-1], len(server.last.raw) // 4 < 8000) == ("0", "11", True)


async def test_compacting_by_hand_takes_a_focus_and_survives_a_resume(make_agent, server):
    server.script(Say("", ["echo one"], reasoning="Old thought."), Say("ok", reasoning="Recent."), "THE SUMMARY")
    first = await make_agent(session="work", api="anthropic")
    await first.send("go")
    await first.compact("the parser")
    await first.close()
    await (await make_agent(session="work", api="anthropic")).send("next")

    assert "Focus on: the parser" in server.requests[2].texts("user")[-1]
    assert [turn.text.split("\n")[-1] for turn in server.last.turns[1:]] == ["go", "THE SUMMARY", "ok", "next"]
    assert b"SEALED" not in server.last.raw


async def test_an_interrupted_summary_leaves_no_trace(make_agent, server):
    LongTask(server, 80, 8000, summary=Say("HALF of a summary", pause_after=2, until=threading.Event()))
    agent = await make_agent(max_iter=1000)
    turn = asyncio.create_task(agent.send("THE TASK"))
    await until(lambda: server.requests and b"Summarise the work above" in server.last.raw)
    await asyncio.sleep(0.1)
    turn.cancel()
    await asyncio.wait([turn])

    assert (agent.is_unfinished, b"HALF" in agent.session.path.read_bytes()) == (True, False)


@pytest.mark.parametrize("api", APIS)
async def test_the_request_for_a_summary_extends_the_one_before(make_agent, server, api):
    LongTask(server, 120, 16_000)
    await (await make_agent(max_iter=1000, api=api, context_window=16_000)).send("THE TASK")
    asked = [pair for pair in pairwise(server.requests) if b"Summarise the work above" in pair[1].raw]

    assert asked and all(after.raw.startswith(before.raw[:-2]) for before, after in asked)


async def test_a_model_that_calls_a_tool_for_a_summary_gets_a_transcript_of_every_round(make_agent, server):
    server.script(*(run(f"echo round-{n}-; seq 600") for n in range(22)), "done", run("touch never"))
    agent = await make_agent(context_window=32_768)
    await agent.send("THE TASK")
    await agent.compact("")
    (request,) = server.last.texts("user")

    assert request.startswith("User: THE TASK")
    assert all(f"round-{n}-" in request for n in range(22))


async def test_escape_during_the_summary_leaves_the_output_in_the_context(use, make_agent, server):
    agent = await make_agent()
    (before,) = await use("seq 300", agent=agent)
    server.script(Say("never", until=threading.Event()))
    compacting = asyncio.create_task(agent.compact(""))
    await until(lambda: server.count == 3)
    compacting.cancel()
    await asyncio.wait([compacting])
    await agent.send("go on")

    assert server.results == [before]


async def test_a_pin_made_while_the_summary_is_written_holds(use, make_agent, server):
    agent = await make_agent()
    (before,) = await use("seq 300", agent=agent)
    server.script(Say("THE SUMMARY", until=(release := threading.Event())))
    compacting = asyncio.create_task(agent.compact())
    await until(lambda: server.count == 3)
    agent.steer(2, "pinned")
    release.set()
    await compacting
    await agent.send("go on")

    assert (agent.fates[2], server.results) == ("pinned", [before])


async def test_instructions_larger_than_the_window_take_the_blame(make_agent, project):
    (project / "AGENTS.md").write_text("A rule to follow. " * 3000)

    with pytest.raises(AgentError, match=r"instructions and tools are about .* Shorten AGENTS.md"):
        await (await make_agent(context_window=4096)).send("Fix the test")


@pytest.mark.parametrize(
    "error", [Raw(b"Your credit balance is too low", 400), Raw(b"something else", 400), Raw(b"bad key", 401)]
)
async def test_a_server_that_refuses_everything_costs_no_context(use, make_agent, server, error):
    await use("seq 3000", agent=(agent := await make_agent()))
    server.script(run("seq 2000"), *[error] * 20)
    for work in (lambda: agent.send("go on"), agent.compact):
        with pytest.raises(AgentError, match=f"answered {error.status}"):
            await work()

    assert set(agent.fates.values()) <= {"kept"}
    assert "\n2999\n" in agent.conversation.request.messages[2].text
