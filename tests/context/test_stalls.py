import itertools

import pytest

from tests.support.server import Say, call, run, tool
from tui_agent.base.errors import AgentError

WRITTEN = '<tool_call>\n{"name": "bash", "arguments": {"command": "touch ran"}}\n</tool_call>'


@pytest.mark.parametrize("blank", [Say(""), Say(" \n", reasoning="Hmm"), Say(f"I will run it.\n{WRITTEN}")])
async def test_a_reply_that_is_no_answer_and_no_call_is_asked_for_again(make_agent, server, blank):
    server.script(blank, "Here it is.")

    assert await (await make_agent()).answer("go") == "Here it is."


@pytest.mark.parametrize(("blank", "cause"), [("", "reply was empty"), (WRITTEN, "chat template")])
def test_p_never_succeeds_with_no_answer_or_an_unrun_call(cli, server, project, blank, cause):
    server.answer = lambda _: Say(blank)
    done = cli("-p", "go", "--mode", "yolo")

    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 3)
    assert cause in done.stderr
    assert not (project / "ran").exists()


@pytest.mark.parametrize("answer", [f"It looks like this:\n```\n{WRITTEN}\n```", f"{WRITTEN}\nis the format."])
async def test_a_call_that_is_quoted_is_an_answer(make_agent, server, answer):
    server.script(answer)

    assert await (await make_agent()).answer("go") == answer


@pytest.mark.parametrize(
    "cycle",
    [["ls"], ["seq 100000"], ["ls", "pwd"], ["echo failed in 0.$RANDOM s"], [tool("read", path="absent")]],
)
async def test_a_repeat_is_pointed_out_and_then_ends_the_turn(make_agent, server, cycle):
    calls = itertools.cycle(cycle)
    server.answer = lambda _: Say("", [next(calls)])
    with pytest.raises(AgentError, match="same calls with the same results"):
        await (await make_agent()).send("go")

    assert len(server.requests) == len(cycle) + 4
    assert sum("with the same result" in text for text in server.last.texts("user")) == 1


async def test_the_same_check_after_each_change_is_no_repeat(make_agent, server):
    server.script(*(reply for n in range(6) for reply in (run(f"echo {n} > f"), run("false"))), "done")

    assert await (await make_agent()).answer("go") == "done"
    assert server.last.texts("user") == ["go"]


async def test_polling_is_no_repeat(make_agent, server):
    polls = [*[call("job", number=1, wait=0.01)] * 6, *[run("sleep 0.01; ls")] * 6]
    server.script(call("bash", command="sleep 100", timeout=0.01), *polls, call("job", number=1, stop=True), "done")

    assert await (await make_agent()).answer("go") == "done"
    assert server.last.texts("user") == ["go"]


async def test_reading_again_what_was_compacted_away_is_no_repeat(make_agent, server, project):
    for name in range(14):
        (project / str(name)).write_text("".join(f"line {n} of file {name} with words\n" for n in range(260)))
    server.script(*(call("read", path=str(name)) for name in (*range(14), *range(5))), "done")

    assert (await (await make_agent(context_window=32768)).send("go")).text == "done"
