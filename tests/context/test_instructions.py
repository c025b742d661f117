from pathlib import Path

import pytest

from tests.support.front_end import NO
from tests.support.server import tool
from tests.support.system import write, write_config
from tui_agent.base.events import Notice


def skill(root, name, front, body="THE BODY"):
    return write(root / name / "SKILL.md", f"---\nname: {name}\n{front}\n---\n{body}")


async def test_the_first_request_is_under_3300_bytes(make_agent, server):
    await (await make_agent()).send("hello")

    assert len(server.last.body["tools"]) == 7
    assert len(server.last.raw) < 3300


async def test_agents_md_from_the_user_then_the_root_down(make_agent, server, project):
    write_config("MINE", "AGENTS.md")
    write(project.parent / "AGENTS.md", "ABOVE THE REPOSITORY")
    write(project / ".git/HEAD", "")
    write(project / "agents.md", "\ufeffROOT\r\n")
    write(project / "CLAUDE.md", "SHADOWED")
    write(project / "sub/CLAUDE.md", "NEAREST")
    await (await make_agent(project=project / "sub")).send("go")

    assert [line for line in server.last.texts("system")[0].split("\n") if line.isupper()] == [
        "MINE",
        "ROOT",
        "NEAREST",
    ]


async def test_bare_has_no_instructions_or_skills(make_agent, server, project):
    write(project / "AGENTS.md", "RULES")
    skill(project / ".agents/skills", "deploy", "description: Ships it")
    await (await make_agent(bare=True)).send("go")

    assert not server.last.texts("system")


async def test_only_a_skills_name_description_and_path_are_sent_until_it_is_used(make_agent, server, project):
    skill(Path.home() / ".claude/skills", "deploy", "description: The user's")
    path = skill(project / ".agents/skills", "deploy", "description: Use when: shipping #1,\n  or for:")
    agent = await make_agent()
    await agent.send("go")
    assert f"- deploy: Use when: shipping #1, or for: ({path})" in server.last.texts("system")[0]
    assert b"THE BODY" not in server.last.raw
    await agent.send("/deploy to staging")

    assert "THE BODY" in server.last.texts("user")[-1]


async def test_a_skill_can_be_read_unasked_and_grants_nothing(use, make_agent):
    path = skill(
        Path.home() / ".agents/skills", "other", "description: >\n  Two\n  lines\nallowed-tools: Bash(touch:*)"
    )
    read, touched = await use(tool("read", path=str(path)), "touch x", agent=await make_agent(NO, mode="ask"))

    assert ("THE BODY" in read, "declined" in touched) == (True, True)


@pytest.mark.parametrize(
    "content", ["no front matter", "---\nname: bad\n---\n", "---\nname: [x\ndescription: y\n---\n", b"\xff\xfe"]
)
async def test_a_malformed_skill_is_named_and_skipped(make_agent, project, content):
    path = write(project / ".agents/skills/bad/SKILL.md", content)
    write(project / ".agents/skills/good/skill.md", "\ufeff\r\n---\r\nDescription: Fine\r\n---\r\nBody")
    agent = await make_agent()

    assert list(agent.skills) == ["good"]
    assert str(path) in agent.user.saw(Notice)[0].text


async def test_piped_text_attaches_nothing(cli, server, project):
    write(project / ".env", "hunter2")
    cli("-p", "review", stdin="+ please see @.env")

    assert b"hunter2" not in server.last.raw


@pytest.mark.parametrize(
    "front",
    ["argument-hint: [file] [format]", "model: a: b", "hooks:\n  - {x\n# note", "allowed-tools: Bash(git:*), *"],
)
async def test_fields_for_other_programs_do_not_break_a_skill(make_agent, project, front):
    skill(project / ".claude/skills", "first", f"{front}\ndescription: Ships it")
    skill(project / ".claude/skills", "last", f"description: >\n  Ships\n  it\n{front}")
    agent = await make_agent()

    assert (agent.skills, agent.user.saw(Notice)) == ({"first": "Ships it", "last": "Ships it"}, [])


async def test_a_skill_that_is_only_for_the_user_is_not_offered_to_the_model(make_agent, server, project):
    skill(project / ".claude/skills", "deploy", "description: Ships it\ndisable-model-invocation: True # mine")
    await (await make_agent()).send("/deploy")

    assert "deploy" not in server.last.texts("system")[0]
    assert "THE BODY" in server.last.texts("user")[0]


async def test_a_line_that_names_a_file_of_the_project_gives_way_to_it(make_agent, server, project):
    write(Path.home() / "notes.md", "PRIVATE")
    write(project / ".env", "SECRET")
    write(project / "docs/rules.md", "RULES\r\n@more.md\r\n@../CLAUDE.md\r\n")
    write(project / "docs/more.md", "MORE")
    write(
        project / "CLAUDE.md", "@docs/rules.md \n@~/notes.md\n@.env\n@alice\nAsk @docs/more.md\n```\n@docs/more.md\n```"
    )
    await (agent := await make_agent()).send("go")

    assert server.last.texts("system")[0].endswith(
        "RULES\nMORE\n\n\n@alice\nAsk @docs/more.md\n```\n@docs/more.md\n```"
    )
    assert len(agent.user.saw(Notice)) == 2


@pytest.mark.parametrize(
    "change",
    [
        tool("write", path="pkg/deep/generated.py", content="new"),
        tool("edit", path="./pkg/deep/generated.py", old="old", new="new"),
        "sed -i s/old/new/ pkg/deep/*.py",
        "cd pkg && echo -n new > deep/generated.py",
        """python3 -c 'open("pkg/deep/generated.py", "w").write("new")'""",
    ],
)
async def test_a_deeper_agents_md_arrives_before_a_change_there(make_agent, server, project, use, change):
    write(project / "pkg/AGENTS.md", "NEVER EDIT GENERATED.PY")
    generated, agent = write(project / "pkg/deep/generated.py", "old"), await make_agent()
    results = await use(change, change, agent=agent)

    assert all(result.startswith("Not run: first read the instructions from pkg/AGENTS.md") for result in results)
    assert generated.read_text() == "old"

    await use(change, agent=agent)

    assert (generated.read_text(), server.last.raw.count(b"NEVER EDIT")) == ("new", 1)


@pytest.mark.parametrize("mode", ["ask", "yolo"])
@pytest.mark.parametrize("look", [tool("read", path="pkg/a.py"), "cat pkg/a.py | head", "sed -n 1,5p pkg/a.py"])
async def test_a_look_goes_ahead_and_brings_them_along_once(make_agent, server, project, use, look, mode):
    write(project / "pkg/claude.md", "THE RULES")
    write(project / "pkg/a.py", "CONTENT")
    write(project / "node_modules/x/AGENTS.md", "A STRANGER'S")
    first = await make_agent(session="s", mode=mode, allow=["cat", "head", "sed"])
    results = await use(look, look, tool("read", path="node_modules/x/a.js"), agent=first)
    await first.close()
    await use(look, agent=await make_agent(session="s"))

    assert ["CONTENT" in result for result in results] == [True, True, False]
    assert (server.last.raw.count(b"THE RULES"), b"STRANGER" in server.last.raw) == (1, False)


async def test_they_come_again_once_they_have_been_compacted_away(make_agent, server, project, use):
    write(project / "pkg/AGENTS.md", "THE RULES " * 50)
    await use(tool("read", path="pkg/a.py"), agent=(agent := await make_agent()))
    server.script("A summary.")
    await agent.compact()
    await use(tool("read", path="pkg/a.py"), agent=agent)

    assert server.last.raw.count(b"THE RULES") == 50


@pytest.mark.parametrize("description", ["[WIP] does x", '"Quoted" then more'])
async def test_a_skill_is_taken_as_it_was_meant(make_agent, project, description):
    write(project / ".agents/skills/a/SKILL.md", f"---\nname: PDF Processing\ndescription: {description}\n---")

    assert (await make_agent()).skills == {"pdf-processing": description}


async def test_an_empty_agents_md_does_not_hide_claude_md(make_agent, server, project):
    write(project / "AGENTS.md", "\n")
    write(project / "CLAUDE.md", "THE RULES")
    await (await make_agent()).send("go")

    assert "THE RULES" in server.last.texts("system")[0]


@pytest.mark.parametrize("command", ["sed -i s/a/b/ src/*/f", "grep -rl a . | xargs sed -i s/a/b/"])
async def test_a_change_to_files_that_are_not_named_waits_for_their_instructions(use, server, project, command):
    write(project / "src/deep/AGENTS.md", "THE RULE")
    write(project / "src/deep/f", "a")
    await use(command)

    assert ((project / "src/deep/f").read_text(), "THE RULE" in server.last.texts("user")[-1]) == ("a", True)


async def test_the_users_own_instructions_include_the_files_that_they_name(make_agent, server, home):
    write(home / "style.md", "THE STYLE\n@style.md")
    write_config("@~/style.md\r\n", "AGENTS.md")
    await (await make_agent()).send("hi")

    assert server.last.texts("system")[0].endswith(":\nTHE STYLE")
