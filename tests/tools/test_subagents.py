import asyncio
import threading

from tests.support.front_end import NO, YES
from tests.support.server import Raw, Say, call, run, tool
from tests.support.system import is_alive, pids_in


def delegate(server, *prompts, each):
    """The parent hands out these prompts, and `each` answers the sub-agents' requests."""

    def answer(request):
        prompt = request.texts("user")[0]
        if prompt != "go":
            return each(prompt, request)
        return Say("merged") if request.texts("result") else Say("", [tool("task", prompt=one) for one in prompts])

    server.answer = answer


async def test_they_run_at_once_and_only_their_answers_come_back_in_order(make_agent, server):
    all_started = threading.Barrier(4, timeout=20)

    def each(prompt, request):
        if request.texts("result"):
            return Say(f"answer {prompt}")
        all_started.wait()
        return run("echo NOI''SE")

    delegate(server, *"abcd", each=each)
    server.count_tokens = lambda _: 90
    agent = await make_agent()
    await agent.send("go")

    assert server.results == [f"answer {prompt}" for prompt in "abcd"]
    assert b"NOISE" not in server.last.raw
    assert agent.conversation.used.spent.tokens == 100 * len(server.requests)


async def test_one_that_fails_or_runs_out_does_not_sink_the_others(make_agent, server):
    replies = {"fails": Raw(b"no", 400), "loops": Say("", [tool("task", prompt="deeper")]), "works": Say("fine")}
    delegate(server, *replies, each=lambda prompt, _: replies[prompt])
    await (await make_agent(max_iter=3)).send("go")

    assert ["failed" in server.results[0], "all 3 rounds" in server.results[1], server.results[2]] == [
        True,
        True,
        "fine",
    ]
    assert "no tool named 'task'" in server.requests[-2].texts("result")[0]


async def test_approvals_come_one_at_a_time_and_say_who_asks(make_agent, server):
    delegate(server, "a", "b", each=lambda _, request: Say("ok") if request.texts("result") else run("date", "true"))
    agent, open_questions = await make_agent(YES, NO, mode="ask", allow=["true"]), []
    scripted = agent.user.ask

    async def ask(request):
        open_questions.append(request)
        await asyncio.sleep(0.05)
        assert [open_questions.pop()] == [request, *open_questions]
        return await scripted(request)

    agent.user.ask = ask
    await agent.send("go")

    assert sorted(request.asker for request in agent.user.asked) == ["Sub-agent “a”", "Sub-agent “b”"]


async def test_an_interruption_stops_them_all(make_agent, server, project):
    delegate(
        server, "a", "b", "quick", each=lambda p, _: Say("ok") if p == "quick" else run("echo $$ >> pids; sleep 100")
    )
    agent = await make_agent()
    turn = asyncio.create_task(agent.send("go"))
    pids = await pids_in(project / "pids", 2)
    await asyncio.sleep(0.1)
    turn.cancel()
    await asyncio.wait([turn])

    assert not any(map(is_alive, pids))
    assert [message.status for message in agent.session.messages[2:]] == ["interrupted", "interrupted", "ok"]


async def test_commands_and_changes_keep_their_order_among_reads(use):
    results = await use(
        "sleep 0.1; echo 1 > f", tool("read", path="f"), tool("write", path="f", content="2"), tool("read", path="f")
    )

    assert results[1::2] == ["1\n", "2"]


async def test_an_answer_that_was_cut_off_is_said_to_be(make_agent, server):
    server.script(call("task", prompt="list"), Say("The three causes are", cut=True), "ok")
    await (await make_agent()).send("go")

    assert "cut off" in server.results[0]
