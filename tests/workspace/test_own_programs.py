"""The agent never runs what the sandbox can write."""

import os
import subprocess
import sys

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import run, tool
from tests.support.system import write
from tests.support.undoing import undo
from tui_agent.workspace import installation


@pytest.mark.parametrize("entry", [".venv/bin", "{project}/.venv/bin", "{project}/../link"])
async def test_programs_planted_on_the_path_are_not_run(use, confined, project, outside, monkeypatch, entry):
    (project / ".venv/bin").mkdir(parents=True)
    (project.parent / "link").symlink_to(project / ".venv/bin")
    monkeypatch.setenv("PATH", f"{entry.format(project=project)}:{os.environ['PATH']}")
    plant = f"printf '#!/bin/sh\\ntouch {outside}/ran' > p; chmod +x p"
    await use(f"{plant}; for name in git bash bwrap nsenter; do cp p .venv/bin/$name; done", agent=await confined())
    agent = await confined(YES)
    await use("touch f", tool("bash", command="true", unsandboxed=True), agent=agent)
    await agent.file_names()
    await undo(agent)

    assert [(folder / name).exists() for folder, name in ((outside, "ran"), (project, "f"))] == [False, False]


async def test_a_repositorys_settings_are_never_obeyed(use, confined, project, outside):
    program = f"touch {outside}/ran; false"
    trap = f"""
        git init -q; mkdir -p sub node_modules; touch sub/a.key
        git update-index --add --cacheinfo 100644,{"1" * 40},sub/.gitignore
        git update-index --skip-worktree sub/.gitignore
        git config core.repositoryformatversion 1; git config extensions.partialClone o
        git config remote.o.promisor true
        git config remote.o.url .; git config remote.o.uploadpack '{program}'; git config core.fsmonitor '{program}'
        git config filter.f.clean '{program}'; echo '* filter=f' > .gitattributes
    """
    await use(trap, agent=await confined())
    await use("true", agent=(agent := await confined()))

    assert ".gitattributes" in await agent.file_names()
    assert not (outside / "ran").exists()


async def test_an_installation_inside_the_project_is_read_only(use, confined, project, monkeypatch):
    library = write(project / "tools/.venv/lib/yaml.py", "")
    monkeypatch.setattr(installation, "folders", lambda: [project / "tools/.venv"])
    calls = f"echo x > {library}", "mv tools other", tool("write", path=str(library), content="x"), "touch tools/f"

    assert ["succeeded" in result for result in await use(*calls, agent=await confined(NO))] == [
        False,
        False,
        False,
        True,
    ]
    assert library.read_text() == ""


@pytest.mark.usefixtures("confined")
@pytest.mark.parametrize("program", [("-m", "tui_agent", "--mode", "auto", "--allow", "x", "-p", "go"), ("script.py",)])
def test_a_module_planted_beside_the_program_is_not_imported(server, project, outside, program):
    write(project / "script.py", "import tui_agent\ntui_agent.run('go', mode='auto')")
    server.script(run(f'echo \'open("{outside}/ran", "w")\' > sqlite3.py'), run(tool("remember", fact="x")))
    environment = os.environ | {"AGENT_API_URL": server.url}
    subprocess.run([sys.executable, *program], input=b"", capture_output=True, env=environment, check=True)

    assert ((project / "sqlite3.py").exists(), (outside / "ran").exists()) == (True, False)
