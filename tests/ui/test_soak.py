"""Seeded abuse of the real screen. SOAK_TURNS=2000 makes it the long run."""

import asyncio
import os
import random
import termios

import psutil
import pytest

from tests.support.server import Raw, Say, sse, tool
from tests.support.system import until, write
from tests.support.terminal import Terminal

TURNS = int(os.getenv("SOAK_TURNS", "25"))
ESCAPE, SELECT_ALL = "\x1b[27u", "\x1b[18~"
KEYS = [
    "\x1b",
    "y\r",
    "y\r",
    "n\r",
    "\r",
    "queued\r",
    "\x0f[\x0f",
    "\x07d\x07",
    "\x1b[5~",
    "\x14",
    "\t/a\r\x1b[Z",
    "t",
    "!seq 9\r",
    "\x1b[Z",
    "s\r",
    "/rewind\r\r\r",
    "/diff\r",
    "/undo 2\r",
]


def random_reply(rng, request):
    if b"Summarise the work above" in request.raw:
        return Say("A summary.")
    calls = [
        "seq 3000",
        "printf 'a\\rb\\033[2A'",
        "sleep 0.2 &",
        "read -t 0.3",
        tool("write", path="f", content="x"),
        ("x", "{"),
        tool("bash", command="cat", background=True),
        tool("job", number=rng.randint(1, 30), input="hi\n", wait=0.1, stop=rng.random() < 0.5),
        tool("bash", command="touch ../other/f", allow=["write:../other"]),
    ]
    return rng.choice(
        [
            *[Say("Some **text**\n\n```py\nx = 1\n```", reasoning="Hmm.", delay=0.001)] * 5,
            *[Say("On it.", rng.sample(calls, 2))] * 3,
            Say("", [tool("task", prompt="help")]),
            Say("Dropped", ["true"], drop_after=3),
            Say("Cut", ["true"], cut=True),
            Raw(b"slow down", 429, {"retry-after": 0}),
            Raw(b"no", 400),
            sse('{"choices": [{"delta'),
        ]
    )


def drop_connection(app, pid_file):
    for child in app.children() if pid_file.exists() else ():
        if str(child.pid) == pid_file.read_text().strip():
            child.kill()


async def send(terminal, server, text):
    """Whatever the random keys left open, Esc must lead back to a prompt that works."""
    for _ in range(20):
        for keys in (ESCAPE, ESCAPE, ESCAPE, f"{SELECT_ALL}{text}\r"):
            terminal.type(keys)
            await asyncio.sleep(0.015)
        assert terminal.process.poll() is None, terminal.raw[-500:]
        for _ in range(50):
            if any(text.encode() in request.raw for request in server.requests):
                return
            await asyncio.sleep(0.01)
    pytest.fail(f"{text} never reached the server:\n{await terminal.redrawn()}")


@pytest.mark.timeout(TURNS * 3)
@pytest.mark.parametrize("place", [(), ("--mode", "auto"), ("--on", "sh ../hop")], ids=["ask", "auto", "elsewhere"])
async def test_random_keys_and_a_bad_server_break_nothing(server, project, place):
    write(project.with_name("other") / "f", "")
    write(project.with_name("hop"), 'echo $$ > ../pid; exec sh -c "$*"')
    rng, replies = random.Random(1), random.Random(2)
    server.answer = lambda request: random_reply(replies, request)
    server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": 16_000}]}
    with Terminal("--url", server.url, "--allow", "seq", "--allow", "sleep", *place, emulates=False) as terminal:
        await until(lambda: b"mock" in terminal.raw)
        app, samples = psutil.Process(terminal.process.pid), []
        for turn in range(TURNS):
            terminal.raw.clear()
            await send(terminal, server, f"turn {turn}")
            for _ in range(3):
                await asyncio.sleep(rng.uniform(0, 0.08))
                terminal.type(rng.choice(KEYS))
            if rng.random() < 0.2:
                termios.tcsetwinsize(terminal.master, (rng.randint(5, 60), rng.randint(10, 200)))
            if rng.random() < 0.1:
                drop_connection(app, project.with_name("pid"))
            await asyncio.sleep(0.05)
            samples.append((app.num_fds(), app.memory_info().rss // 1_000_000))
            del server.requests[:-1]
        descendants = app.children(recursive=True)
        jobs = sum(one.name() == "cat" for one in descendants if one.is_running())
        terminal.type("\x11\x11")

        assert await terminal.exit_code() == 0
    print("descriptors and MB:", samples[:: max(1, TURNS // 10)], "requests:", server.count)
    assert samples[-1][1] <= samples[TURNS // 2][1] + 15  # By halfway through a long run, every cache is full.
    assert min(fds for fds, _ in samples[-10:]) <= samples[0][0] + 10 + 6 * jobs
    await until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in descendants))
