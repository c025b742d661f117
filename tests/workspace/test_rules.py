import random
import subprocess

import pytest

from tests.support.front_end import NO
from tests.support.server import run, tool
from tui_agent.base.errors import UsageError
from tui_agent.base.events import Decision
from tui_agent.base.project import Project
from tui_agent.tools.approval.rules import Rules


def rules_for(folder, given):
    return Rules(Project(str(folder), str(folder), ""), given)


@pytest.fixture
def rules(project):
    return rules_for(project, ["ls", "wc", "git status"])


@pytest.mark.parametrize(
    "command",
    [
        "ls | wc -l",
        "ls 2>/dev/null",
        "ls -la 'a b' \"$HOME/x\" *.py 2>&1 && git status --short || ls # touch x",
        "(ls; ls)\nls \\\n  -l",
        "wc -l $(ls)",
        "ls 'a;b' café",
    ],
)
def test_a_covered_command_runs_unasked(rules, command):
    assert not rules.judge(command).uncovered


@pytest.mark.parametrize(
    "command",
    [
        *(f"ls{joint}touch x" for joint in ("; ", " && ", " & ", "\n", " || ", " | ", "\r\n", " a#b; ", " \\ #;")),
        *(f"ls {word}" for word in ("$(touch x)", "`touch x`", '"$(touch x)"', "<(touch x)", "${a:=$(touch x)}")),
        *(f"ls {redirect}" for redirect in ("> x", ">> x", "2> x", ">&x", "<> x", "> /dev/null/../x", "<<E\n$(id)\nE")),
        "PATH=. ls",
        "PATH=.; ls",
        "lsblk",
        "./ls",
        "ls\\\nblk",
        "ls$IFS",
        "git stash",
        "git -c core.pager=x status",
        "ls 'unclosed",
        "ls $((a[$(touch x)]))",
        "ls() { touch x; }; ls",
        "for PATH in .; do ls; done",
        "ls {PATH}>/dev/null; ls",
        "> x",
        "",
    ],
)
def test_anything_else_asks(rules, command):
    assert rules.judge(command).uncovered


def test_real_bash_agrees_that_what_is_covered_runs_nothing_else(project):
    pieces = ["echo", "echo ", " ", "touch x", ";", "\n", "#", "'", '"', "\\", "$", "(", ")", "`", "|", "&", ">", "x"]
    pieces += ["{", "}", "\\\n", "2>&1", ">/dev/null", "!", "$(", "<", "-", "=", "[", "]", "\t"]
    rng, rules = random.Random(1), rules_for(project, ["echo"])
    tried = ("echo " + "".join(rng.choices(pieces, k=rng.randint(2, 7))) for _ in range(6000))
    covered = sorted({command for command in tried if not rules.judge(command).uncovered})

    assert len(covered) > 200
    for command in covered:
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert "not found" not in done.stderr, command
        assert not list(project.iterdir()), command


def test_the_uncovered_part_is_marked(rules):
    command = "ls é && touch x | wc"

    assert [command[start:end] for start, end in rules.judge(command).uncovered] == ["touch x"]


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("pytest -x tests", "pytest"),
        ("ls && git log -3", "git log"),
        ("python3 -m pytest -q", "python3 -m pytest"),
        ("uv run pytest", "uv run pytest"),
        *(
            (command, "")
            for command in (
                "bash -c ls",
                "python -c x",
                "bash /dev/stdin",
                "timeout 9 sh",
                "/usr/bin/env ls",
                "sudo ls",
                "git",
                "git -C x log",
            )
        ),
        ("uv run python", ""),
        ("uv run python x.py -v", "uv run python x.py"),
        ("timeout 60 python -m pytest -q", "timeout 60 python -m pytest"),
        ("cd src && pytest -v | tail -5 && pytest", "cd src\npytest\ntail"),
        ("pytest > out", None),
        ("A=1 pytest", None),
    ],
)
def test_a_suggestion_never_allows_everything(rules, command, rule):
    assert rules.judge(command).suggestion == rule


async def test_a_project_rule_lasts_is_kept_outside_and_stays_in_its_project(make_agent, server, project, tmp_path):
    server.script(run("echo 1", "echo 2"), "done", run("echo 3", "date"))
    await (await make_agent(Decision(True, rule="echo", rule_scope="project"), mode="ask")).send("go")
    later = await make_agent(NO, mode="ask")
    await later.send("go")

    assert [request.subject for request in later.user.asked] == ["date"]
    assert not list(project.iterdir())
    assert rules_for(tmp_path, []).judge("echo").uncovered


async def test_an_edit_rule_covers_only_ordinary_files_in_its_folder(use, make_agent, project, tmp_path):
    (project / "src").mkdir()
    (project / "src/out").symlink_to(tmp_path)
    asking = ["srcs/a", "src/../a", "src/out/a", "src/.env", "src/.git/config", "src/.GIT/config"]
    agent = await make_agent(*[NO] * 7, mode="ask", allow=["edit:src"])
    calls = (tool("write", path=path, content="x") for path in ("src/deep/a", *asking))
    results = [result for one in (*calls, "edit:src") for result in await use(one, agent=agent)]

    assert ["declined" in result for result in results] == [False] + [True] * 7
    assert [request.rule for request in agent.user.asked[:6]] == ["edit:."] * 2 + [None] * 4


@pytest.mark.parametrize("rule", ["edit:", "edit:/srv/src", "edit:../other", "edit:src/*"])
def test_an_edit_rule_that_could_never_match_is_refused(rules, rule):
    with pytest.raises(UsageError, match="as in edit:src"):
        rules.add(rule, "session")
