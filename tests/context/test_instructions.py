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
    "content", ["no front matter", "---\nname: bad\n---\n", "---\ndescription: [x\n---\n", b"\xff\xfe"]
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
