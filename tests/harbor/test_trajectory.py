"""Sessions that really ran, as ATIF."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.dialects import chat_chunk
from tests.support.server import Say, call, run, sse, tool
from tests.support.system import write
from tui_agent.base.errors import AgentError
from tui_agent.harbor.trajectory import write_trajectory

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def billed(text, cost, cached=0):
    usage = {"prompt_tokens": 500, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": cached}}
    return sse(chat_chunk({"content": text}, "stop"), {"choices": [], "usage": usage | {"cost": cost}}, "[DONE]")


@pytest.fixture
def convert(tmp_path):
    """Where Harbor is at hand, its validator sees each one too."""

    def converted(agent):
        totals = write_trajectory(agent.session.path, tmp_path)
        if harbor := os.getenv("HARBOR"):
            validator = [Path(harbor).with_name("python"), "-m", "harbor.utils.trajectory_validator"]
            subprocess.run([*validator, tmp_path / "trajectory.json"], check=True)
        trajectory = json.loads((tmp_path / "trajectory.json").read_text())
        assert trajectory["final_metrics"] == totals
        return trajectory

    return converted


async def test_each_reply_is_a_step_with_the_results_of_its_calls(make_agent, server, convert):
    server.script(Say("Looking.", ["echo one", ("read", "{oops")], reasoning="Hmm"), "Done.")
    await (agent := await make_agent()).send("go")
    trajectory = convert(agent)
    system, user, work, answer = trajectory["steps"]

    assert [(step["step_id"], step["source"]) for step in trajectory["steps"]] == list(
        enumerate(["system", "user", "agent", "agent"], 1)
    )
    assert (system["message"], user["message"]) == tuple(one["content"] for one in server.last.body["messages"][:2])
    assert (work["message"], work["reasoning_content"], answer["message"]) == ("Looking.", "Hmm", "Done.")
    assert [one["arguments"] for one in work["tool_calls"]] == [{"command": "echo one"}, {}]
    assert work["tool_calls"][1]["extra"] == {"malformed_arguments": "{oops"}
    assert [(one["source_call_id"], one["content"]) for one in work["observation"]["results"]] == [
        (one["tool_call_id"], text) for one, text in zip(work["tool_calls"], server.results, strict=True)
    ]
    assert (trajectory["agent"]["model_name"], trajectory["session_id"]) == ("mock", agent.session_name)


async def test_the_totals_count_summaries_and_what_was_summarised(make_agent, server, convert):
    server.script(*[billed("word " * 3000, 0.25, cached=100)] * 3, billed("A summary", 0.5))
    agent = await make_agent()
    for text in ("one", "two", "three"):
        await agent.send(text)
    await agent.compact()

    assert convert(agent)["final_metrics"] == {
        "total_prompt_tokens": 2000,
        "total_completion_tokens": 80,
        "total_cached_tokens": 300,
        "total_cost_usd": 1.25,
        "total_steps": 9,
    }


async def test_a_cost_that_is_partly_unknown_is_not_given(make_agent, server, convert):
    server.script(run("true"), billed("Done.", 0.25))
    await (agent := await make_agent()).send("go")

    assert convert(agent)["final_metrics"]["total_cost_usd"] is None


async def test_sub_agents_and_scripts_are_trajectories_within(make_agent, server, convert):
    server.script(call("task", prompt="look"), run("true"), "Found.", call("code", code="bash('true')"), "Done.")
    await (agent := await make_agent(tools="bash,task,code")).send("go")
    trajectory = convert(agent)
    subagent, script = trajectory["subagent_trajectories"]

    assert [step["message"].rpartition("\n")[2] for step in subagent["steps"]] == ["look", "", "Found."]
    assert [step["llm_call_count"] for step in script["steps"]] == [0]
    assert [step["observation"]["results"][0]["subagent_trajectory_ref"] for step in trajectory["steps"][2:4]] == [
        [{"trajectory_id": one["trajectory_id"]}] for one in (subagent, script)
    ]
    assert trajectory["final_metrics"]["total_prompt_tokens"] == sum(map(server.count_tokens, server.requests))


async def test_an_image_is_saved_beside_it_and_never_through_a_link(make_agent, server, convert, project, tmp_path):
    server.script(Say("", [tool("read", path=write(project / "a.png", PNG).name)]))
    await (agent := await make_agent()).send("go")
    (tmp_path / "images").symlink_to(project)
    with pytest.raises(AgentError, match="through a link"):
        convert(agent)
    (tmp_path / "images").unlink()
    _, image = convert(agent)["steps"][2]["observation"]["results"][0]["content"]

    assert (tmp_path / image["source"]["path"]).read_bytes() == PNG


async def test_a_session_that_was_killed_at_any_point_converts(make_agent, server, tmp_path):
    server.script(run("true", "false"))
    await (agent := await make_agent()).send("go")
    whole, steps = agent.session.path.read_bytes(), []
    for size in [*range(0, len(whole), 50), len(whole)]:
        totals = write_trajectory(write(tmp_path / "cut.jsonl", whole[:size]), tmp_path)
        steps.append(totals["total_steps"] if totals else 0)

    assert steps == sorted(steps) and (steps[0], steps[-1]) == (0, 4)
