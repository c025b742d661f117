"""The async API, and the story that the events tell."""

import asyncio
import subprocess
import threading

import pytest
from pydantic import BaseModel

import tui_agent
from tests.support.front_end import NO
from tests.support.server import Raw, Say, run, tool
from tests.support.system import GIT_INIT, is_alive, pids_in, until
from tests.tools.test_subagents import delegate
from tui_agent.base.errors import AgentError, Stopped
from tui_agent.base.events import Decision, TurnEnded
from tui_agent.workspace.undo.watch import Watch

ROUTINE = ("delta", "context_used", "requesting", "busy_changed", "progress")


async def test_the_events_tell_a_turn_from_start_to_end_and_nothing_is_printed(server, capfd):
    server.script(run("echo hi", "touch no"), "All done.")

    async def approve(request):
        return request.subject == "echo hi"

    async with tui_agent.open_agent(url=server.url, approve=approve) as agent:
        events = [event async for event in agent.stream("go") if event.type not in ROUTINE]

    assert " ".join(event.type for event in events if event.type != "command_printed") == (
        "mode_changed model_changed turn_started user reply "
        "call_started approval decided command_changed command_changed call_ended result "
        "call_started approval decided call_ended result reply turn_ended answer"
    )
    assert {event.call_id for event in events[5:12]} == {events[4].calls[0].id}
    assert (events[-2].reason, events[-1].text, capfd.readouterr()) == ("answered", "All done.", ("", ""))


async def test_with_no_callback_a_call_is_declined_and_the_model_is_told_the_rule(server):
    server.script(run("pytest -q"))
    async with tui_agent.open_agent(url=server.url) as agent:
        assert await agent.run("go") == "done"

    assert "--allow pytest" in server.results[0]


async def test_a_failure_is_an_event_and_then_an_error(server):
    server.script(Raw({"error": "no"}, 401))
    events = []
    async with tui_agent.open_agent(url=server.url) as agent:
        with pytest.raises(tui_agent.AgentError, match="401"):
            async for event in agent.stream("go"):
                events.append(event)

    assert ([one.reason for one in events if one.type == "turn_ended"], events[-1].type) == (["failed"], "error")


@pytest.mark.parametrize("way", ["break", "cancel", "interrupt"])
async def test_a_turn_can_be_called_off_and_the_next_one_works(server, project, way):
    server.script(run("echo $$ > pids; echo begun; sleep 100"))

    async def follow():
        async for event in agent.stream("go"):
            if event.type == "command_printed" and way == "break":
                break
            if event.type == "command_printed":
                agent.interrupt() if way == "interrupt" else following.cancel()

    async with tui_agent.open_agent(url=server.url, mode="yolo") as agent:
        await asyncio.wait([following := asyncio.create_task(follow())])
        assert await agent.run("again") == "done"

        assert not is_alive((await pids_in(project / "pids", 1))[0])
    assert "stopped by the user" in server.results[0]


async def test_many_agents_share_one_event_loop(server, tmp_path):
    all_asking = threading.Barrier(8, timeout=20)

    def answer(request):
        if request.texts("result"):
            return Say(request.texts("result")[0].split("/")[-1])
        all_asking.wait()
        return run("pwd")

    async def work(name):
        (tmp_path / name).mkdir()
        async with tui_agent.open_agent(url=server.url, mode="yolo", project=tmp_path / name) as agent:
            return await agent.run("go")

    server.answer = answer
    assert await asyncio.gather(*map(work, "abcdefgh")) == list("abcdefgh")


async def test_overlapping_turns_run_one_after_the_other(server):
    server.script(run("sleep 0.05"), "first", "second")
    async with tui_agent.open_agent(url=server.url, mode="yolo") as agent:
        assert await asyncio.gather(agent.run("one"), agent.run("two")) == ["first", "second"]


async def test_the_agent_itself_refuses_an_overlap(make_agent, server):
    agent = await make_agent()
    outcomes = await asyncio.gather(agent.send("one"), agent.send("two"), return_exceptions=True)

    assert (outcomes[0].text, type(outcomes[1]), server.last.texts("user")) == ("done", AgentError, ["one"])


async def test_an_interruption_during_the_closing_snapshot_counts_and_costs_no_undo(make_agent, server, monkeypatch):
    server.script(run("touch f"))
    agent, loop, checkpoint = await make_agent(), asyncio.get_running_loop(), Watch.checkpoint
    monkeypatch.setattr(
        Watch, "checkpoint", lambda watch: loop.call_soon_threadsafe(agent.interrupt) and checkpoint(watch)
    )

    with pytest.raises(Stopped):
        await agent.send("go")
    assert (agent.user.saw(TurnEnded)[0].reason, list(agent.session.entries[-1].changes)) == ("interrupted", ["f"])


async def test_a_subagents_job_reports_to_the_subagent(make_agent, server):
    calls = iter([run("sleep 0.3 & echo started"), run("sleep 0.5"), Say("ok")])
    delegate(server, "a", each=lambda *_: next(calls))
    agent = await make_agent()
    await agent.send("go")

    assert ["Background job 1" in str(request.texts("user")) for request in server.requests[-2:]] == [True, False]


async def test_a_custom_tool_whose_result_cannot_be_encoded_is_said_to_have_run(use, make_agent):
    class Nothing(BaseModel):
        pass

    def odd(_: Nothing):
        return {(1, 2): 3}

    (result,) = await use(tool("odd"), agent=await make_agent(custom_tools=(tui_agent.tool(odd),)))

    assert result.startswith("It ran, but")


async def test_a_worktree_shares_its_repositorys_rules_and_memories_and_an_impostor_does_not(
    use, make_agent, project, tmp_path
):
    subprocess.run(
        f"{GIT_INIT}; git commit -q --allow-empty -m one; git worktree add -q {tmp_path}/tree", shell=True, check=True
    )
    (tmp_path / "fake").mkdir()
    (tmp_path / "fake/.git").write_bytes((tmp_path / "tree/.git").read_bytes())
    first = await make_agent(Decision(True, rule="echo", rule_scope="project"), Decision(True), mode="ask")
    await use("echo", tool("remember", fact="Deploys go through staging"), agent=first)
    tree, fake = [await make_agent(NO, mode="ask", project=tmp_path / name) for name in ("tree", "fake")]

    assert [(len(one.rules()), len(one.memories())) for one in (tree, fake)] == [(1, 1), (0, 0)]


async def test_the_tools_stay_the_same_when_the_mode_changes_and_the_model_is_told(confined, server):
    agent = await confined()
    await agent.send("one")
    await agent.set_mode("ask")
    await agent.send("two")

    assert server.last.raw.startswith(server.requests[0].raw.removesuffix(b"]}"))
    assert ["not sandboxed" in text for text in server.last.texts("user") if "sandbox" in text] == [False, True]
    await until(lambda: not agent.is_busy)
