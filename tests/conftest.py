import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support.front_end import Recorder
from tests.support.server import ModelServer, Say
from tui_agent.agent.agent import Agent
from tui_agent.base.events import Notice
from tui_agent.config.resolve import load_settings
from tui_agent.providers import discovery, model

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def project(tmp_path_factory, monkeypatch):
    """Every test has its own home and project, no keys, and no way to the usual ports."""
    root = tmp_path_factory.mktemp("t").resolve()
    for name in list(os.environ):
        if re.match(r"AGENT_|XDG_|HF_|OLLAMA_|GIT_|NO_COLOR|TMUX|DISPLAY|WAYLAND|.*_API_KEY|.*_(PROXY|proxy)", name):
            monkeypatch.delenv(name)
    for folder in ("home", "project"):
        (root / folder).mkdir()
    monkeypatch.setenv("HOME", str(root / "home"))
    monkeypatch.setenv("AGENT_DOWNLOAD_VOCABULARY", "false")
    monkeypatch.chdir(root / "project")
    monkeypatch.setattr(discovery, "LOCAL_SERVERS", ())
    monkeypatch.setattr(model, "FIRST_WAIT", 0.001)
    return root / "project"


@pytest.fixture
def server():
    with ModelServer() as scripted:
        yield scripted
    assert not scripted.rejections


@pytest.fixture
def configure(server):
    def settings(**options):
        if options.get("api") == "ollama":
            server.pose_as_ollama()
        return load_settings(**{"url": server.url, "mode": "yolo"} | options)

    return settings


@pytest.fixture
async def make_agent(configure):
    """The agent's front end is its `user`. Its parts are laid open too."""
    agents = []

    async def make(*decisions, has_keyboard=False, **options):
        user = Recorder(decisions)
        user.has_keyboard = has_keyboard
        agents.append(agent := await Agent.open(configure(**options), user))
        agent.user = user
        for name in ("session", "conversation", "workspace", "link", "caller"):
            setattr(agent, name, getattr(agent._parts, name))
        return agent

    yield make
    for agent in agents:
        await agent.close()


@pytest.fixture
def use(make_agent, server):
    """Has the model make these calls in one reply, and returns their results."""

    async def run(*calls, agent=None):
        server.script(Say("", list(calls)), "done")
        await (agent or await make_agent()).send("go")
        return server.results[-len(calls) :]

    return run


@pytest.fixture
def cli(server):
    def run(*arguments, stdin="", url=server.url, **variables):
        return subprocess.run(
            [sys.executable, "-m", "tui_agent", "--url", url, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env=os.environ | variables,
            start_new_session=True,
        )

    return run


@pytest.fixture
def home():
    return Path.home()


@pytest.fixture
def outside(monkeypatch):
    """A folder like /opt. The sandbox hides all of /tmp but what is on PATH, so that makes it readable."""
    (folder := Path.home().with_name("opt")).mkdir()
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}:{Path(sys.executable).parent}")
    return folder


@pytest.fixture
def confined(make_agent, outside):
    if not shutil.which("bwrap") and sys.platform != "darwin":
        pytest.skip("bubblewrap is not installed")

    async def make(*decisions, **options):
        agent = await make_agent(*decisions, mode="auto", **options)
        assert agent.mode == "auto", agent.user.saw(Notice)
        return agent

    return make
