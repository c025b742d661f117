import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.front_end import NO
from tests.support.server import tool
from tests.support.system import write
from tui_agent.base.project import FileError
from tui_agent.workspace.files import edits


@pytest.mark.parametrize(
    "meant",
    [
        tool("Bash", command="echo -n b > sub/f", description="Writes"),
        tool("functions.shell", command=["bash", "-lc", "echo -n b > f"], workdir="sub"),
        tool("exec_command", cmd=["sed", "-i", "s/a/b/", "sub/f"], justification="x"),
        tool("Edit", file_path="sub/f", old_string="a", new_string="b", replace_all=False),
        tool("edit", filePath="sub/f", oldText="a", newText="b"),
        tool("write_file", filename="sub/f", contents="b"),
        ("write", json.dumps(json.dumps({"path": "sub/f", "content": "b"}))),
    ],
)
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_call_is_taken_as_it_was_meant(make_agent, use, project, meant, api):
    write(project / "sub/f", "a")
    await use(meant, agent=await make_agent(api=api))

    assert (project / "sub/f").read_text() == "b"


async def test_the_approval_shows_what_will_really_run(make_agent, use):
    await use(tool("Shell", cmd=["rm", "a b"], cwd="my dir"), agent=(agent := await make_agent(NO, mode="ask")))

    assert agent.user.asked[0].subject == "cd 'my dir' || exit\nrm 'a b'"


@pytest.mark.parametrize("extra", [{"env": {"A": "1"}}, {"cmd": "rm x"}, {"dry_run": True}])
async def test_an_argument_that_could_matter_is_not_dropped(use, extra):
    assert (await use(tool("bash", command="ls", **extra)))[0].startswith("Bad arguments")


@pytest.mark.parametrize(("given", "taken"), [(120_000, "120"), ("30000", "30"), (10**12, "3600")])
async def test_a_timeout_in_milliseconds_is_capped_and_the_model_told(use, given, taken):
    assert (await use(tool("bash", command="true", timeout=given)))[0].endswith(f"up to 3600, so it was {taken}.]")


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("utils.py", "src/utils.py"),
        ("lib/readme.md", "README.md"),
        ("src/view.js", "src/view.tsx"),
        ("src/utlis.py", "src/utils.py"),
        ("shot 1 PM.png", "shot 1\u202fPM.png"),
    ],
)
async def test_a_path_that_nearly_matches_gets_the_real_name(use, project, wrong, right):
    for name in ("src/utils.py", "README.md", "src/view.tsx", "shot 1\u202fPM.png"):
        write(project / name, "x")
    results = await use(tool("read", path=wrong), tool("edit", path=wrong, old="x", new="y"))

    assert results == [f"There is no file {wrong}. Did you mean {right}?"] * 2


async def test_a_large_window_gets_a_large_page_and_a_limit_more(make_agent, use, project):
    write(project / "f.py", "".join(f"    value_{n} = compute(first, second, {n})\n" for n in range(3042)))
    agent = await make_agent(context_window=200_000)
    usual, asked = await use(tool("read", path="f.py"), tool("read", path="f.py", limit=3000), agent=agent)

    assert 1000 < usual.count("\n") < 1700
    assert asked.endswith("[Lines 1-3000 of 3042.]")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("def f():\n    a\n    b\n", "a\nb", "a\nif x:\n    b", "def f():\n    a\n    if x:\n        b\n"),
        ("if a:\n\tb\n\t\tc\n", "    b\n        c\n", "    b\n        d\n    e\n", "if a:\n\tb\n\t\td\n\te\n"),
        ("a:\n  b\n", "    a:\n      b", "    a:\n      b\n      c", "a:\n  b\n  c\n"),
        ("one  \r\ntwo\r\n", "one\ntwo", "one\n2", "one  \r\n2\r\n"),
        ("a\n    \n    b\n", "a \n\n    b", "a\n\n    c", "a\n\n    c\n"),
        ("if a:\n    b\nc\n", "  b", "  b\n  d", "if a:\n    b\n    d\nc\n"),
        ("if a:\n    b\nc\n", "  b\n", "", "if a:\nc\n"),
    ],
)
def test_an_edit_with_the_wrong_indentation_applies_with_the_files(before, old, new, after):
    data, where = edits.edit(before.encode(), old, new, everywhere=False)

    assert (data.decode(), "file's own indentation" in where) == (after, True)


@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        ("\ta\n\tb\n", "    a\n    b", "    a\n        b"),  # What one more level is, nobody knows.
        ("if a:\n    b\nc\n", "if a:\n  b\n  c", "if a:\n  x\n  c"),  # It has the nesting wrong.
        ("  a\n  b\n    a\n    b\n", "a\nb", "c"),
        ("    a\n    b\n", "a\nb", "a \nb"),
    ],
)
def test_one_that_could_mean_two_things_shows_the_real_text(before, old, new):
    with pytest.raises(FileError, match="differs only in whitespace"):
        edits.edit(before.encode(), old, new, everywhere=False)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=8), st.integers(1, 3), st.sampled_from([" ", "\t", "    "]))
def test_an_edit_quoted_without_its_margin_is_the_same_edit(depths, margin, unit):
    def block(name, margin):
        return "\n".join(f"{unit * (depth + margin)}{name}{n}" for n, depth in enumerate([0, *depths]))

    before = f"top\n{block('old', margin)}\nend\n".encode()

    assert edits.edit(before, block("old", 0), block("new", 0), False).data == before.replace(b"old", b"new")


async def test_an_edit_says_where_it_landed(use, project):
    write(project / "f", "a\nx\nb\nx\n    c\n")
    results = await use(
        tool("edit", path="f", old="x", new="y\nz", all=True),
        tool("edit", path="f", old="b\n", new="1\n2\n"),
        tool("edit", path="f", old="c", new="c\nd"),
    )

    assert results == [
        "Edited f in 2 places, at lines 2, 5.",
        "Edited f at lines 4-5.",
        "Edited f at lines 8-9. Check the indentation. It now reads:\n    c\nd",
    ]


@pytest.mark.parametrize(("folder", "reached"), [("..", "."), ("~", "home"), ("~/a b", "home/a b"), (".", "project")])
async def test_a_command_runs_in_the_folder_that_it_names(use, project, home, folder, reached):
    (home / "a b").mkdir()

    assert (await use(tool("bash", command="pwd", workdir=folder)))[0].endswith(f"\n{project.parent / reached}")


@pytest.mark.parametrize(("timeout", "seconds"), [(5000, 5), (7200, 3600), (120_000, 120), (10**9, 3600)])
async def test_a_long_timeout_is_milliseconds_or_is_capped(use, timeout, seconds):
    assert f"so it was {seconds}." in (await use(tool("bash", command="true", timeout=timeout)))[0]
