import pytest

from tests.support.front_end import NO, YES
from tests.support.server import tool
from tests.support.system import write
from tests.support.undoing import undo
from tui_agent.tools import code

pytest.importorskip("pydantic_monty")


@pytest.fixture
def coder(make_agent):
    return lambda *decisions, **options: make_agent(*decisions, tools="bash,read,edit,write,code", **options)


async def test_only_what_the_script_prints_comes_back_and_it_can_be_undone(use, coder, project):
    write(project / "big", "line\n" * 50_000)
    script = (
        "lines = read('big').splitlines()\nwrite(path='count', content=str(len(lines)))\nprint(bash('cat count')[-5:])"
    )
    agent = await coder()

    assert await use(tool("code", code=script), agent=agent) == ["50000"]
    await undo(agent)
    assert not (project / "count").exists()


async def test_each_inner_call_is_approved(use, coder, project):
    agent = await coder(YES, NO, mode="ask")
    (result,) = await use(tool("code", code="for name in 'abc':\n    bash(f'touch {name}')"), agent=agent)

    assert [path.name for path in project.iterdir()] == ["a"]
    assert ("declined" in result, agent.user.asked[0].asker) == (True, "A script")


@pytest.mark.parametrize(
    "script",
    [
        "print(open('secret').read())",
        "from pathlib import Path\nprint(Path('{project}/secret').read_text())",
        "import os\nprint(os.environ['SECRET'])",
        "import subprocess",
        "task('x')",
        "while True: pass",
        "x = 'a' * 10**10",
        "def f(: pass",
    ],
)
async def test_a_script_has_no_other_access_and_has_limits(use, coder, project, monkeypatch, script):
    monkeypatch.setattr(code, "SECONDS", 0.5)
    monkeypatch.setenv("SECRET", "hunter2")
    write(project / "secret", "hunter2")
    (result,) = await use(tool("code", code=script.format(project=project)), agent=await coder())

    assert result.startswith("The script failed")
    assert "hunter2" not in result


async def test_a_script_gets_whole_bare_data_or_an_error(use, coder, project):
    write(project / "empty", "")
    write(project / "huge", "line\n" * 2_100_000)
    script = "print(repr(read('empty')), int(bash('wc -l < huge')), repr(read('huge', limit=1)))\nread('huge')"
    (result,) = await use(tool("code", code=script), agent=await coder())

    assert result.startswith("'' 2100000 'line\\n'\nThe script failed")
