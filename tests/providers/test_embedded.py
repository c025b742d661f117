import hashlib
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.front_end import NO, YES, Recorder
from tests.support.server import Raw
from tests.support.system import is_alive, pids_in, until, write
from tests.support.terminal import Terminal
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Progress
from tui_agent.providers.local.download import model_file

WEIGHTS = bytes(range(256)) * 1000
FILE = "/storage/weights"
SCRIPTED_LLAMA_SERVER = f"""#!{sys.executable}
import os, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.support.server import ModelServer
server = ModelServer(int(sys.argv[sys.argv.index("--port") + 1]))
server.pages["/health"] = {{}}
print(os.getpid(), file=open("pids", "w"), flush=True)
signal.pause()
"""


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    digest = f'"{hashlib.sha256(WEIGHTS).hexdigest()}"'
    names = ("m-Q8_0.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M.gguf")
    server.pages["/api/models/maker/model"] = {"siblings": [{"rfilename": name} for name in names]}
    server.pages["/maker/model/resolve/main/m-Q4_K_M.gguf"] = Raw(b"", 302, {"location": FILE, "x-linked-etag": digest})
    server.pages[FILE] = lambda request: Raw(WEIGHTS[int(request.headers.get("range", "bytes=0-")[6:-1]) :], 206)
    return server


def put_on_path(monkeypatch, folder, script):
    write(folder / "llama-server", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


async def test_a_download_states_its_size_asks_and_is_kept(hub):
    user = Recorder([YES])

    assert (await model_file("maker/model", user)).read_bytes() == WEIGHTS
    assert await model_file("maker/model", user)
    assert [request.question for request in user.asked] == ["Download m-Q4_K_M.gguf (256 kB)?"]
    assert "of 256 kB" in user.saw(Progress)[0].text


async def test_a_declined_download_fetches_nothing(hub):
    with pytest.raises(AgentError, match="not downloaded"):
        await model_file("maker/model", Recorder([NO]))
    assert not any("range" in headers for headers in hub.seen_headers)


async def test_a_broken_download_resumes(hub):
    whole = hub.pages[FILE]
    hub.pages[FILE] = Raw(WEIGHTS[:1000], headers={"content-length": len(WEIGHTS), "connection": "close"})
    with pytest.raises(AgentError, match="Try again to resume"):
        await model_file("maker/model", Recorder([YES]))
    hub.pages[FILE] = whole

    assert (await model_file("maker/model", Recorder([YES]))).read_bytes() == WEIGHTS
    assert hub.seen_headers[-1]["range"] == "bytes=1000-"


async def test_a_damaged_download_is_not_used(hub):
    hub.pages[FILE] = Raw(WEIGHTS[::-1])

    with pytest.raises(AgentError, match="damaged"):
        await model_file("maker/model", Recorder([YES]))


@pytest.mark.parametrize(
    ("source", "advice"),
    [("maker/absent", "--local FILE"), ("maker/model:Q2", "It has: m-Q8_0.gguf"), ("dir/x.gguf", "no file dir/x.gguf")],
)
async def test_a_model_that_cannot_be_had_says_what_to_do(hub, source, advice):
    with pytest.raises(AgentError, match=advice):
        await model_file(source, Recorder())


async def test_the_server_ends_even_when_the_app_is_killed(project, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, SCRIPTED_LLAMA_SERVER)
    with Terminal("--local", str(write(project / "m.gguf", "GGUF")), "hello") as terminal:
        await terminal.shows("done")
        (pid,) = await pids_in(project / "pids", 1)
        terminal.process.kill()

        await until(lambda: not is_alive(pid))


async def test_a_file_that_will_not_load_gives_the_servers_reason(make_agent, project, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, "#!/bin/sh\necho 'error: invalid magic'; exit 1")

    with pytest.raises(AgentError, match="invalid magic"):
        await (await make_agent(url=None, local=str(write(project / "m.gguf", "junk")))).connect()


async def test_a_server_that_dies_later_is_not_blamed_on_the_url(make_agent, project, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, SCRIPTED_LLAMA_SERVER)
    agent = await make_agent(url=None, local=str(write(project / "m.gguf", "GGUF")))
    await agent.connect()
    (pid,) = await pids_in(project / "pids", 1)
    os.kill(pid, signal.SIGKILL)
    await until(lambda: not is_alive(pid))

    with pytest.raises(AgentError, match="has stopped"):
        await agent.send("go")


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "XDG_STATE_HOME"])
async def test_a_folder_that_cannot_be_written_names_the_way_out(make_agent, hub, monkeypatch, tmp_path, variable):
    put_on_path(monkeypatch, tmp_path, SCRIPTED_LLAMA_SERVER)
    agent = await make_agent(YES, url=None, local="maker/model")
    monkeypatch.setenv(variable, str(write(tmp_path / "a file", "")))

    with pytest.raises(AgentError, match=variable):
        await agent.connect()
