"""Models that need help to call a tool."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.front_end import NO
from tests.support.system import write
from tui_agent.base.events import Delta
from tui_agent.base.messages import Reply, ToolSpec
from tui_agent.providers.protocols import guided, written_calls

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
    await (await small()).send("go")

    assert "No file was changed." in server.last.texts("user")[-1]
    assert ["WRITE" in choices(server.last), "RUN" in choices(server.last)] == [True, False]


async def test_a_step_that_it_repeats_is_taken_away(small, server):
    server.script(command("true"), command("true"))
    await (await small()).send("go")

    assert ["RUN" in choices(request) for request in server.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "told"), [("c = 3", "keep these too:\na = 1"), ("c()\nd()", "keep these"), ("a = (\nb = 2", "now broken")]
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


PIECES = [
    *["RUN\n", "WRITE ", "EDIT a\n", "CALL x\n", "ANSWER:", "```", "bash", "\n", "<tool_call>", "{", "[", "a"],
    CALL,
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_an_answer_or_well_formed_calls(text):
    for reply in (guided.as_reply(Reply(text), TOOLS), written_calls.with_written_calls(Reply(text), TOOLS, True)):
        assert reply.text in text and all(call.name and call.id for call in reply.calls)


async def test_a_local_model_that_keeps_writing_its_calls_as_text_becomes_guided(make_agent, server, project):
    server.pose_as_llama_cpp()
    server.script(*[f"<tool_call>{CALL}</tool_call>"] * 2, command("touch a"))
    await (await make_agent()).send("go")

    assert ["grammar" in request.body for request in server.requests] == [False, False, True, True]
    assert (project / "a").exists()


async def test_a_name_that_is_left_in_another_file_is_pointed_out(small, server, project):
    write(project / "a.py", "old_name = 1\n")
    write(project / "b.py", "from a import old_name\n")
    server.script(written("a.py", "new_name = 1"))
    await (await small()).send("change a.py")

    assert "old_name is still in b.py" in server.last.texts("user")[-1]


async def test_it_may_give_up_only_after_three_failures(small, server):
    server.script(*(command(f"exit {code}") for code in (1, 2, 3)))
    await (await small()).send("go")

    assert ["answer" in choices(request) for request in server.requests[1:]] == [False, False, True]
