"""Each stated limit gives a clear refusal, inside a memory cap."""

import asyncio
import resource
import subprocess
import sys

import pytest

from tests.support.dialects import chat_chunk
from tests.support.server import Raw, frame
from tests.support.system import write
from tests.support.terminal import Terminal

CAP = 400_000_000
MEGABYTE = "x" * 1_000_000
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


def capped(server, prompt, stdin=subprocess.DEVNULL):
    done = subprocess.run(
        [sys.executable, "-m", "tui_agent", "--url", server.url, "-p", prompt],
        stdin=stdin,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    assert done.returncode in (1, 2)
    return done.stderr


def test_an_endless_line(server):
    server.script(Raw([b"data: {", *[MEGABYTE.encode()] * 1000]))

    assert "over 32 MB as one event" in capped(server, "go")


def test_an_endless_reply(server):
    server.script(Raw([frame("chat", chat_chunk({"content": MEGABYTE}))] * 1000))

    assert "The reply passed 16 MB" in capped(server, "go")


def test_endless_events_that_hold_no_text(server):
    server.script(Raw([frame("chat", chat_chunk({"reasoning_details": [{"data": MEGABYTE}]}))] * 1000))

    assert "The reply passed 16 MB" in capped(server, "go")


def test_endless_piped_input(server):
    with open("/dev/zero") as zeros:
        assert "piped input is over 16 MB" in capped(server, "go", zeros)


def test_a_huge_attachment(server, project):
    with write(project / "huge", "text").open("ab") as file:
        file.truncate(10 * CAP)

    assert "Cannot attach huge: it is over 2.0 MB" in capped(server, "see @huge")


async def test_a_huge_paste(server):
    program = f"import resource, runpy; resource.setrlimit(resource.RLIMIT_DATA, ({CAP // 2},) * 2); "
    with Terminal("--url", server.url, program=("-c", program + "runpy.run_module('tui_agent')")) as terminal:
        await terminal.shows("mock")
        for keys in ("\x1b[200~", *[MEGABYTE] * 250, "\x1b[201~"):
            await asyncio.to_thread(terminal.type, keys)

        await terminal.shows("Cannot paste over 16 MB")
