import asyncio
import threading
from pathlib import Path

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import APIS, Say, call, run
from tests.support.system import until
from tui_agent import loop
from tui_agent.base.events import Decision, Delta
from tui_agent.base.messages import Message


def test_the_loop_fits_on_a_page():
    assert len(Path(loop.__file__).read_text().splitlines()) <= 50


@pytest.mark.parametrize("api", APIS)
async def test_each_call_gets_its_own_result(make_agent, server, api):
    server.script(Say("Looking.", ["echo one", "echo two; exit 3"], reasoning="Hmm."), "All done.")
    agent = await make_agent(api=api)

    assert (await agent.send("go")).text == "All done."
    assert server.last.api == api
    assert server.results == ["Command succeeded (exit code 0).\none", "Command failed (exit code 3).\ntwo"]
    assert "".join(delta.text for delta in agent.user.saw(Delta) if delta.part == "reasoning") == "Hmm."


@pytest.mark.parametrize("api", APIS)
async def test_each_request_extends_the_last(make_agent, server, api):
    server.script(run("echo 1"), run("echo 2"), "done")
    await (await make_agent(api=api)).send("go")

    first, second, third = (request.raw.removesuffix(b"]}") for request in server.requests)
    assert second.startswith(first)
    assert third.startswith(second)


async def test_a_declined_call_does_not_run_and_the_model_is_told(make_agent, server, project):
    server.script(run("touch a", "touch b"))
    await (await make_agent(NO, YES, mode="ask")).send("go")

    assert [path.name for path in project.iterdir()] == ["b"]
    assert "declined" in server.results[0]


async def test_the_model_is_told_what_really_ran(make_agent, server):
    server.script(run("echo wrong"))
    await (await make_agent(Decision(True, edited="echo right"), mode="ask")).send("go")

    assert "This ran instead: echo right" in server.results[0]
    assert server.results[0].endswith("\nright")


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (("browse", {"command": "ls"}), "Call one of: bash"),
        (("bash", {"line": "ls"}), "command: Field required"),
        (("bash", {"command": 7}), "valid string"),
        (("bash", {"command": "ls", "timeout": -1}), "greater than 0"),
        (("bash", {"command": "a\0b"}), "NUL"),
        (("bash", '{"command": "ls'), "not a valid JSON object"),
        (("bash", '{"command": "\\ud83d"}'), "not a valid JSON object"),
        (("bash", "[1]"), "not a valid JSON object"),
    ],
)
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
async def test_a_bad_call_comes_back_with_how_to_fix_it(make_agent, server, bad, advice, api):
    server.script(Say("", [bad]))
    await (await make_agent(api=api)).send("go")

    assert advice in server.results[0]


async def test_null_for_an_optional_argument_means_not_given(make_agent, server):
    server.script(call("bash", command="echo hi", timeout=None))
    await (await make_agent()).send("go")

    assert server.results[0].endswith("hi")


async def test_a_turn_stops_at_max_iter_and_can_go_on(make_agent, server):
    server.script(run("true"), run("true"), "finished")
    agent = await make_agent(max_iter=2)

    assert await agent.send("go") is None
    assert agent.is_unfinished
    assert (await agent.send(None)).text == "finished"


async def test_an_interruption_answers_every_call_and_keeps_the_output(make_agent, server, project):
    server.script(run("echo partial; touch started; sleep 100", "touch never"))
    agent = await make_agent()
    turn = asyncio.create_task(agent.send("go"))
    await until((project / "started").exists)
    turn.cancel()
    await asyncio.wait([turn])
    await agent.send("again")

    assert server.results == ["Command was stopped by the user.\npartial", "Not run: the turn was interrupted."]
    assert not (project / "never").exists()


async def test_an_interrupted_reply_keeps_its_text_and_drops_its_call(make_agent, server):
    server.script(Say("Hello", ["touch never"], pause_after=3, until=threading.Event()))
    agent = await make_agent()
    turn = asyncio.create_task(agent.send("go"))
    await until(lambda: any(delta.part == "arguments" for delta in agent.user.saw(Delta)))
    turn.cancel()
    await asyncio.wait([turn])
    await agent.send("again")

    assert server.last.texts("assistant") == ["Hello"]
    assert not server.last.texts("call")


async def test_a_message_is_on_disk_before_the_front_end_hears_of_it(make_agent, server):
    server.script(run("echo hi"))
    agent, stored = await make_agent(), []

    class Watcher(list):
        def append(self, event):
            if isinstance(event, Message):
                stored.append(f'"type":"{event.type}"' in agent.session.path.read_text().splitlines()[-1])

    agent.user.events = Watcher()
    await agent.send("go")

    assert stored == [True] * 4


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_bare_is_one_tool_and_under_400_bytes(make_agent, server, api):
    server.script(run("echo 'a \"quoted\" word'"))
    await (await make_agent(bare=True, api=api)).send("List the files in this folder.")

    assert len(server.requests[0].raw) < 400
    assert not server.last.texts("system")
    assert server.results[0].endswith('a "quoted" word')
    if api == "responses":
        assert [tool["type"] for tool in server.last.body["tools"]] == ["custom"]
        assert [item.get("type") for item in server.last.body["input"][1:]] == [
            "custom_tool_call",
            "custom_tool_call_output",
        ]
