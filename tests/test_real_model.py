"""The main job against real servers. Each test names the variable that turns it on."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.terminal import Terminal

TASK = "Use the bash tool to run `cat config.ini`, then tell me the port."


def named_in(variable):
    return os.getenv(variable) or pytest.skip(f"{variable} names nothing real to test against")


@pytest.fixture(autouse=True)
def config_ini(project):
    (project / "config.ini").write_text("[server]\nport = 8431\n")


def outcome(*arguments, **variables):
    """What the command gave, and the answer. Only a server at temperature 0 gives the same answer every time."""
    command = [sys.executable, "-m", "tui_agent", *arguments, "--allow", "cat", "--json", "-p", TASK]
    done = subprocess.run(command, input="", capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    texts = {event["type"]: event.get("text") for event in map(json.loads, done.stdout.splitlines())}
    assert "port = 8431" in texts["result"]
    return texts["answer"]


async def test_on_the_screen():
    with Terminal("--url", named_in("REAL_SERVER_URL"), size=(140, 30)) as terminal:
        await terminal.shows(" tokens")
        terminal.type(TASK + "\r")
        await terminal.shows("Run this command")
        terminal.type("y")
        await terminal.shows("port = 8431")
        await terminal.shows("Ready")

        assert terminal.text.count("8431") >= 2


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_each_protocol(api):
    assert "8431" in outcome("--url", named_in("REAL_SERVER_URL"), "--api", api)


def test_ollama():
    assert outcome("--url", named_in("REAL_OLLAMA_URL"), "--model", named_in("REAL_OLLAMA_MODEL"))


@pytest.mark.parametrize("back_end", ["llama-server", "xllamacpp"])
def test_the_embedded_model(back_end):
    file, program = named_in("REAL_GGUF"), shutil.which("llama-server")
    if back_end == "xllamacpp":
        pytest.importorskip("xllamacpp")
    elif not program:
        pytest.skip("llama-server is not on PATH")

    assert outcome("--local", file, PATH=os.environ["PATH"] if back_end == "llama-server" else "/usr/bin:/bin")
