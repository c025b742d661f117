"""A client that is not ours."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.server import Say, tool

ACPX = shlex.split(os.getenv("ACPX", ""))
pytestmark = pytest.mark.skipif(not ACPX, reason="ACPX does not name the command that runs acpx")


@pytest.fixture
def acpx(server):
    def run(*arguments):
        agent = shlex.join([sys.executable, "-m", "tui_agent", "--acp", "--url", server.url])
        return subprocess.run([*ACPX, "--agent", agent, *arguments], input="", capture_output=True, text=True)

    return run


def test_a_turn_that_is_approved(acpx, server, project):
    server.pages["/v1/models"]["data"].append({"id": "other"})
    server.script(Say("", [tool("write", path="a", content="b"), "cp a c"], reasoning="Hmm"), "All done")
    done = acpx("--approve-all", "--model", "other", "--format", "json", "exec", "go")

    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["result"]) == (0, {"stopReason": "end_turn"})
    assert ((project / "c").read_text(), server.last.body["model"]) == ("b", "other")


def test_approving_reads_does_not_give_away_a_secret(acpx, server, project):
    (project / ".env").write_text("KEY=private")
    server.script(Say("", [tool("read", path=".env")]))

    assert acpx("--approve-reads", "exec", "go").returncode == 5
    assert b"private" not in server.last.raw
