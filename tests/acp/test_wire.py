"""Bad input, pipes that close or stall, and whatever else might reach stdout."""

import json
import random
import signal
import subprocess
import sys

import pytest

from tests.acp.editor import Refused, text_of
from tests.support.server import run
from tests.support.system import is_alive, pids_in, until, write
from tui_agent.acp.pipes import LINE_LIMIT

NOISY = """
import os
from tui_agent.agent.agent import Agent
send = Agent.send
def noisy(*arguments, **named):
    print("from print", flush=True)
    os.write(1, b"from the descriptor\\n")
    os.system("echo from a child; cat")
    return send(*arguments, **named)
Agent.send = noisy
"""


async def test_each_bad_line_gets_its_error_and_the_next_is_served(thread):
    editor = thread.editor
    await thread.prompt("go")
    for line, number, code in (
        (b"{oops", None, -32700),
        (b'"\xff\xfe"', None, -32700),
        (b"[" * 100_000, None, -32700),
        (b'{"id": ' + b"9" * 5000 + b"}", None, -32700),
        (b"[]", None, -32600),
        (b'{"id": {}, "method": "initialize"}', None, -32600),
        (b'{"id": NaN, "method": "initialize"}', None, -32600),
        (b'{"id": "a", "method": 5}', "a", -32600),
        (b'{"id": "b", "method": "no/such\\ud800"}', "b", -32601),
        (b'{"id": "c", "method": "session/new", "params": []}', "c", -32602),
        (b'{"id": "d", "method": "session/new"}', "d", -32602),
        (b'{"id": 0, "method": "session/prompt", "params": {"sessionId": "x", "prompt": []}}', 0, -32002),
        (b'{"id": 99, "params": {"text": "' + b"x" * LINE_LIMIT + b'"}}', 99, -32600),
        (b"x" * (LINE_LIMIT + 2_000_000), None, -32600),
    ):
        before = len(editor.messages)
        editor.process.stdin.write(line + b"\n")
        await editor.call("initialize", protocolVersion=1)

        assert [(one["id"], one["error"]["code"]) for one in editor.messages[before:-1]] == [(number, code)]


async def test_notifications_blank_lines_and_stray_answers_get_no_answer(start):
    editor = await start()
    editor.process.stdin.write(b"\n\r\n")
    editor.send(method="no/such")
    editor.send(method="session/cancel", params={"sessionId": "absent"})
    editor.send(id=77, result={})

    assert (await editor.call("initialize", protocolVersion=9))["protocolVersion"] == 1
    assert len(editor.messages) == 2


async def test_no_shape_of_parameters_is_taken_for_a_bug(thread, project):
    draw = random.Random(1)
    names = ["sessionId", "cwd", "prompt", "modeId", "configId", "value", "cursor", "mcpServers", "clientCapabilities"]
    names += ["type", "text", "uri", "resource", "data", "blob", "mimeType", "session"]
    words = [thread.name, str(project), "", "\0", "\ud800", "é" * 5000, "-1", "²", "mode", "model", "file:///\0", "/x"]
    words += ["text", "image", "resource", "resource_link", "image/png"]

    def anything(depth):
        if depth and draw.random() < 0.3:
            return [{name: anything(depth - 1) for name in names}] if draw.random() < 0.6 else {"uri": anything(0)}
        return draw.choice([*words, None, True, 1.5])

    methods = ["new", "load", "list", "prompt", "prompt", "set_mode", "set_config_option"]
    for _ in range(400):
        params = {name: anything(2) for name in names if draw.random() < 0.8}
        params |= draw.choice([{}, {"sessionId": thread.name}, {"sessionId": thread.name, "configId": "model"}])
        try:
            await thread.editor.call(f"session/{draw.choice(methods)}", **params)
        except Refused as error:
            assert "This is a bug" not in str(error), params


async def test_a_bug_fails_one_request_and_no_other(start):
    thread = await (await start(prelude="from tui_agent.agent.agent import Agent; Agent.diffs = None")).new()

    with pytest.raises(Refused, match=r"This is a bug in tui-agent.*crash\.txt"):
        await thread.prompt("/diff")
    assert await thread.prompt("go") == "end_turn"


async def test_nothing_else_can_write_to_the_editor_or_read_from_it(start, server):
    thread = await (await start("--mode", "yolo", prelude=NOISY)).new()
    server.script(run("echo one > /dev/stdout; echo two > /dev/tty"))
    await thread.prompt("go")

    assert "one\ntwo" in text_of(thread.cards[0])
    assert await thread.editor.quit() == (0, "from print\nfrom the descriptor\nfrom a child\n")


@pytest.mark.parametrize("way", ["stdin", "stdout", "signal"])
async def test_an_editor_that_goes_in_mid_turn_leaves_no_process_and_a_whole_session(start, server, project, way):
    thread = await (await start("--mode", "yolo")).new()
    process = thread.editor.process
    server.script(run("echo $$ > pids; while :; do date +%N; sleep 0.05; done"))
    thread.begin("go")
    (pid,) = await pids_in(project / "pids", 1)
    if way == "signal":
        process.send_signal(signal.SIGTERM)
    else:
        process._transport.get_pipe_transport(["stdin", "stdout"].index(way)).close()

    assert (await process.wait(), await process.stderr.read(), is_alive(pid)) == (0, b"", False)
    assert "stopped by the user" in text_of((await (await start()).load(thread.name)).cards[0])


async def test_an_editor_that_goes_while_it_is_asked_has_allowed_nothing(asking, server, project):
    server.script(run("touch a"))
    turn = asking.begin("go")
    await until(lambda: asking.asked)

    assert (await asking.editor.quit(), await turn) == ((0, ""), {"stopReason": "cancelled"})
    assert not (project / "a").exists()


async def test_an_editor_that_stops_reading_can_still_cancel_and_quit(thread, server, project):
    process = thread.editor.process
    process._transport.get_pipe_transport(1).pause_reading()
    server.script(run("echo $$ > pids; yes"))
    thread.begin("go")
    (pid,) = await pids_in(project / "pids", 1)
    for _ in range(500):  # Their answers fill the pipe.
        thread.editor.send(id="filler", method="initialize")
    thread.cancel()
    await until(lambda: not is_alive(pid))
    process.stdin.close()

    await until(lambda: process.returncode == 0)
    process._transport.close()


def test_requests_from_a_file_are_answered_and_need_no_slow_library(project):
    requests = write(project / "in", json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize"}))
    with requests.open() as file:
        command = [sys.executable, "-X", "importtime", "-m", "tui_agent", "--acp"]
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert json.loads(done.stdout)["result"]["agentInfo"]["name"] == "tui-agent"
    assert "asyncio" in loaded and not {"textual", "pydantic", "tiktoken"} & loaded


@pytest.mark.parametrize("extra", [["hello"], ["-p"], ["-c"], ["--session", "a"], ["--doctor"]])
def test_options_that_the_editor_decides_are_refused(cli, extra):
    done = cli("--acp", *extra)

    assert (done.returncode, done.stdout, "--acp takes no" in done.stderr) == (2, "", True)
