"""Models that need help to call a tool."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.front_end import NO
from tests.support.system import write
from tui_agent.base.events import Delta
from tui_agent.base.messages import Reply, ToolSpec
from tui_agent.base.project import FileError
from tui_agent.providers.guidance import steps
from tui_agent.providers.protocols import written_calls
from tui_agent.workspace.files.fragments import as_whole_file

TOOLS = [ToolSpec("bash", "", {})]
CALL = '{"name": "bash", "arguments": {"command": "echo ran"}}'


def command(text):
    return f"\nKind: work\nRUN\n```bash\n{text}\n```"


def written(name, text):
    return f"WRITE {name}\n```\n{text}\n```"


def choices(request):
    return request.body["grammar"].partition("\n")[0]


@pytest.fixture
def small(make_agent, server):
    server.pose_as_llama_cpp(3_000_000_000)
    return make_agent


@pytest.mark.parametrize(
    ("size", "guidance", "is_guided"),
    [(3e9, "auto", True), (3e10, "auto", False), (3e9, "off", False), (3e10, "on", True)],
)
async def test_only_a_small_model_is_guided_unless_the_user_says(make_agent, server, size, guidance, is_guided):
    server.pose_as_llama_cpp(int(size))
    await (await make_agent(guidance=guidance)).send("hello")

    assert ("grammar" in server.last.body, "tools" in server.last.body) == (is_guided, not is_guided)


async def test_steps_are_ordinary_calls_and_the_answer_is_bare(small, server, project):
    server.script(command("echo one > a"), written("b", "two"), "ANSWER: Both made.")
    agent = await small()

    assert (await agent.send("make them")).text == "Both made."
    assert [(project / name).read_text() for name in "ab"] == ["one\n", "two\n"]
    assert '<file path="a">\none\n</file>' in server.last.texts("user")[1]
    assert "".join(one.text for one in agent.user.saw(Delta) if one.part == "text") == "Both made."
    assert server.last.body["messages"][:4] == server.requests[1].body["messages"]


async def test_a_step_asks_like_any_call(small, server, project):
    server.script(command("touch a"))
    await (agent := await small(NO, mode="ask")).send("go")

    assert (agent.user.asked[0].subject, list(project.iterdir())) == ("touch a", [])


async def test_a_greeting_may_be_answered_but_a_named_file_must_be_worked_on(small, server, project):
    write(project / "notes.txt", "SHOWN")
    server.script("Kind: greeting\nANSWER: Hello.")
    agent = await small()

    assert (await agent.send("hi")).text == "Hello."
    await agent.send("tidy notes.txt")
    assert ["answer" in choices(request) for request in server.requests] == [True, False]
    assert ["RUN" in choices(request) for request in server.requests] == [False, True]
    assert "SHOWN" in server.last.texts("user")[-1]


async def test_the_file_with_the_rare_word_is_shown_but_no_secret(small, server, project):
    write(project / "a.ini", "harbour = 7")
    write(project / "b.ini", "other = 8")
    write(project / ".env", "harbour = SECRET")
    await (agent := await small()).send("Which harbour is it?")
    await agent.send("Look in .env")

    assert [file.path for file in agent.messages[0].attachments] == ["a.ini"]
    assert b"SECRET" not in server.last.raw


async def test_after_a_sed_that_changed_nothing_it_must_write(small, server, project):
    write(project / "a.py", "x = 1\n")
    server.script(command("sed -i s/y/z/ a.py"))
    await (await small()).send("go on with a.py")

    assert "No file was changed." in server.last.texts("user")[-1]
    assert ["WRITE" in choices(server.last), "RUN" in choices(server.last)] == [True, False]


async def test_a_step_that_it_repeats_is_taken_away(small, server):
    server.script(command("true"), command("true"))
    await (await small()).send("go")

    assert ["RUN" in choices(request) for request in server.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("c = 3", "keep these too:\na = 1\nb = 2"),
        ("c()\nd()", "left out"),
        ("a = 1\n\nb = 2", "No file was changed"),
        ("a = (\nb = 2", "now broken"),
    ],
)
async def test_a_bad_rewrite_is_pointed_out(small, server, project, text, told):
    write(project / "a.py", "a = 1\nb = 2\n")
    server.script(written("a.py", text))
    await (await small()).send("change a.py")

    assert told in server.last.texts("user")[-1]


@pytest.mark.parametrize(
    ("text", "is_run"),
    [
        (f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>\nIt says hi.", True),
        (f"[TOOL_CALLS][{CALL}]", True),
        (CALL, True),
        ("<function=bash><parameter=command>echo ran</parameter></function>", True),
        (f"A call looks like this:\n```\n<tool_call>{CALL}</tool_call>\n```\nThat is all.", False),
    ],
)
async def test_with_no_parser_a_written_call_is_a_call(make_agent, server, text, is_run):
    server.pose_as_llama_cpp(supports_tool_calls=False)
    server.script(text)
    await (await make_agent()).send("go")

    assert server.last.texts("user")[-1].endswith("ran") == is_run


async def test_with_a_parser_a_quoted_call_is_an_example(make_agent, server):
    server.script(f"Write <tool_call>{CALL}</tool_call> to call it.")
    await (await make_agent()).send("how?")

    assert server.count == 1


PIECES = ["RUN\n", "PYTHON\n", "WRITE ", "WRITE a.md\n", "EDIT a\n", "CALL x\n", "ANSWER:", "Kind: greeting"]
PIECES += [CALL, "<tool_call>", "<function=", "[TOOL_CALLS]", "```", "bash", "\n", "{", "[", "a"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_an_answer_or_well_formed_calls(text):
    for reply in (steps.as_reply(Reply(text), TOOLS), written_calls.with_written_calls(Reply(text), TOOLS, True)):
        assert reply.text in text and all(call.name and call.id for call in reply.calls)


async def test_a_local_model_that_keeps_writing_its_calls_as_text_becomes_guided(make_agent, server, project):
    server.pose_as_llama_cpp()
    server.script(*[f"<tool_call>{CALL}</tool_call>"] * 2, command("touch a"))
    await (await make_agent()).send("go")

    assert ["grammar" in request.body for request in server.requests] == [False, False, True, True]
    assert (project / "a").exists()


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (written("rates.py", "new_name = 1"), "old_name"),
        (command("sed -i 's/old_name/new_name/g' rates.py"), "old_name"),
        (command(r"sed -i 's/\bold_name\b/new_name/' rates.py"), "old_name"),
        (command("mv rates.py taxes.py"), "rates"),
    ],
)
async def test_it_may_not_answer_while_a_user_of_the_file_has_the_old_name(small, server, project, step, name):
    write(project / "rates.py", "old_name = 1\n")
    write(project / "b.py", "from rates import old_name\n")
    write(project / "unrelated.py", "old_name = 2\n")
    server.script(step)
    await (await small()).send("change rates.py")

    assert f"\nb.py still uses the old name {name}." in server.last.texts("user")[-1]
    assert choices(server.last) == 'root ::= "WRITE " ("b.py") "\\n" block ""'


@pytest.mark.parametrize(
    ("message", "step", "objection"),
    [
        ("Fix a.txt", "cat a.txt", "No file has been changed."),
        ("Label a.txt as 'first draft'", "cat a.txt", "No step has used 'first draft'."),
        ("How many b does a.txt have?", "grep b a.txt | wc -l", "That found nothing"),
        ("How many a does a.txt have?", "grep '[' a.txt | wc -l", "a part of it failed"),
        ("How many a does a.txt have?", "grep a a.txt | wc -l", ""),
        ("Add up a.txt", "wc a.txt", ""),
        ("Fix a.txt", "echo b > a.txt", ""),
    ],
)
async def test_it_may_answer_only_when_its_steps_bear_that_out(small, server, project, message, step, objection):
    write(project / "a.txt", "a\n")
    server.script(command(step))
    await (await small()).send(message)

    assert objection in server.last.texts("user")[-1]
    assert ("answer" in choices(server.last)) == (not objection)


async def test_a_failing_test_is_run_then_the_code_is_mended_then_it_is_run_again(small, server, project):
    write(project / "test_a.py", "from a import x\nassert x == 22\n")
    write(project / "a.py", "x = 1\n")
    server.script(check := command("python3 test_a.py"), written("a.py", "x = 22"), check)
    await (await small()).send("test_a.py fails. Fix a.py.")
    first, failed, mended, passed = server.requests

    assert first.texts("user")[-1].endswith("First RUN test_a.py, to see how it fails.")
    assert choices(failed) == 'root ::= "Cause: " line ("WRITE " ("a.py") "\\n" block "")'
    assert ["answer" in choices(request) for request in (mended, passed)] == [False, True]


async def test_an_objection_that_may_be_mistaken_is_given_up(small, server, project):
    write(project / "a.txt", "a\n")
    server.script(*(command(f"echo {n}") for n in range(3)))
    await (await small()).send("Fix a.txt")

    assert ["answer" in choices(request) for request in server.requests] == [False, False, False, True]
    assert server.last.body["messages"][:6] == server.requests[2].body["messages"]


async def test_once_it_writes_what_is_there_already_it_is_done(small, server):
    server.script(written("a", "one"), written("a", "one"))
    await (await small()).send("go")

    assert choices(server.last) == "root ::= answer"


async def test_a_long_table_is_sampled_and_worked_on_in_python(small, server, project):
    write(project / "t.tsv", "kind\tgrams\n" + "".join(f"{'box' if n % 90 else 'tube'}\t{n}\n" for n in range(1, 400)))
    step = "Kind: work\nPlan: Count.\nPYTHON\n```python\nprint(len(open('t.tsv').readlines()), '$HOME')\n```"
    server.script(step)
    await (await small()).send("How long is t.tsv?")
    first, result = server.last.texts("user")

    assert "box\t2\n…\ntube\t90\n[…and so on: 400 lines in all. Read it with csv.DictReader(" in first
    assert ("400 $HOME" in result, server.last.texts("assistant")) == (True, [step])


async def test_markdown_keeps_its_own_code_blocks(small, server, project):
    text = "# Title\n```\nmake\n```\nMore."
    server.script(written("README.md", text) + "\nRUN\n```bash\nls\n```")
    await (await small()).send("go")

    assert (project / "README.md").read_text() == f"{text}\n"


async def test_a_command_in_an_explanation_is_not_run(small, server, project):
    server.script("Kind: knowledge\nLike this:\n```bash\ntouch ran\n```")

    assert "touch ran" in (await (await small()).send("How is a file made?")).text
    assert not list(project.iterdir())


async def test_it_may_give_up_only_after_three_failures(small, server):
    server.script(*(command(f"exit {code}") for code in (1, 2, 3)))
    await (await small()).send("go")

    assert ["answer" in choices(request) for request in server.requests[1:]] == [False, False, True]


@pytest.mark.parametrize(
    ("message", "whole"),
    [
        ("Mend a.py", "import os\r\n\r\ndef a():\r\n    return 11\r\n\r\ndef b():\r\n    return 2\r\n"),
        ("Remove b from a.py", None),
    ],
)
async def test_one_function_takes_the_place_of_its_namesake_unless_less_was_asked_for(
    small, server, project, message, whole
):
    (project / "a.py").write_bytes(b"import os\r\n\r\ndef a():\r\n    return 1\r\n\r\ndef b():\r\n    return 2\r\n")
    server.script(written("a.py", "def a():\n    return 11"))
    await (await small()).send(message)

    assert (project / "a.py").read_bytes().decode() == (whole or "def a():\r\n    return 11\r\n")


FUNCTIONS = st.dictionaries(st.sampled_from("abcdef"), st.integers(0, 9), min_size=1)


@given(FUNCTIONS, FUNCTIONS)
def test_a_part_of_a_file_is_fitted_in_or_refused_and_most_of_the_file_is_never_lost(old, new):
    def source(functions):
        return "".join(f"def {name}():\n    return {value}\n\n" for name, value in functions.items())

    with contextlib.suppress(FileError):
        whole = as_whole_file(source(old), source(new), "a.py", "Mend it")
        assert whole == source(old | new) or (whole == source(new) and len(new) >= len(old) * 3 / 4)


@pytest.mark.parametrize(
    ("message", "shown", "offered"),
    [
        ("Delete the empty files in uploads", ["uploads/"], '"find " "./"? ("uploads")'),
        ("Move a.py into uploads", ["a.py"], '"Plan: " line ("RUN'),
        ("Get test_a.py passing", ["test_a.py", "a.py"], "Run the test"),
        ("How long are backups kept?", ["backup.env"], "Look at the file"),
        ("Rename total_sum everywhere", ["a.py", "test_a.py"], '("total_sum")'),
        ("What is a monad?", [], '"knowledge"'),
        ("Should I rename total_sum?", ["a.py", "test_a.py"], '"knowledge"'),
        ("How do I delete the files in uploads?", ["uploads/"], '"knowledge"'),
        ("Which port has the server?", [], '"knowledge"'),
    ],
)
async def test_the_first_step_fits_the_kind_of_message(small, server, project, message, shown, offered):
    files = {"a.py": "total_sum = 1", "test_a.py": "from a import total_sum", "backup.env": "KEEP=hunter2"}
    for name, text in (files | {"uploads/x": "", "uploads/y": "y", "server.key": "hunter2"}).items():
        write(project / name, text)
    await (agent := await small()).send(message)

    assert {file.path for file in agent.messages[0].attachments} == set(shown)
    assert (offered in choices(server.last), b"hunter2" in server.last.raw) == (True, False)
