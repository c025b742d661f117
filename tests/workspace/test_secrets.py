"""Secrets reach the model only when the user says so."""

import subprocess
from pathlib import Path

import pytest

from tests.support.front_end import NO, YES
from tests.support.server import tool
from tests.support.system import GIT_INIT, write, write_config
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Decision, Notice

KEY = "-----BEGIN PRIVATE KEY-----\nhunter2\n"


async def test_the_sandbox_hides_the_projects_secret_files_until_they_are_granted(use, confined, project):
    write_config('hide = ["*.sqlite", "config/prod.yml", "vault/"]')
    for name in (".env", "a/b/c/.env.local", "server.key", "app.sqlite", "config/prod.yml", "vault/x", "linked"):
        write(project / name, f"hunter2 in {name}")
    (project / "prod.env").symlink_to("linked")
    search = "grep -rs hunter[2] . | sort"

    assert "no output" in (await use(search, agent=await confined()))[0]
    granted = await confined(allow=["read:.env", "read:a", "read:config/prod.yml"])
    assert [line.split()[-1] for line in (await use(search, agent=granted))[0].splitlines()[1:]] == [
        ".env",
        "config/prod.yml",
    ]


@pytest.mark.parametrize("target", ["other", "node_modules/x"])
async def test_moving_a_secrets_folder_does_not_uncover_it(use, confined, project, target):
    write_config('hide = ["config/prod.yml"]')
    for name in (".env", "prod.yml"):
        write(project / "config" / name, "hunter2")
    look = f"cat {target}/.env {target}/prod.yml"
    calls = f"mkdir node_modules; mv config {target}", tool("read", path=f"{target}/prod.yml"), "git init -q", look
    results = await use(*calls, agent=await confined(NO)) + await use(look, agent=await confined())

    assert ("succeeded" in results[0], "hunter2" in str(results)) == (True, False)


async def test_a_secret_that_the_user_adds_later_is_hidden_too(use, confined, project):
    await use("true", agent=(agent := await confined()))
    write(project / "deep/.env", "hunter2")

    assert "Permission denied" in (await use("cat deep/.env", agent=agent))[0]


async def test_tracked_keys_and_certificates_stay_readable_and_git_stays_calm(use, confined, project):
    for name, text in (("tests/test.key", KEY), (".env.test", "hunter3"), (".npmrc", "save-exact=true")):
        write(project / name, text)
    subprocess.run(f"{GIT_INIT}; touch -d yesterday .env.test; git add -A; git commit -qm one", shell=True, check=True)
    write(project / "ca.pem", "-----BEGIN CERTIFICATE-----\n")
    results = await use("cat tests/test.key ca.pem .npmrc", "git diff --stat", "cat .env.test", agent=await confined())

    assert ["succeeded" in result for result in results] == [True, True, False]
    assert "no output" in results[1]


async def test_a_command_cannot_pass_a_key_off_as_tracked(use, confined, project):
    write(project / "real.key", KEY)
    forge = "git init -q; git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),real.key"
    results = await use(forge, agent=await confined()) + await use("cat real.key", agent=await confined())

    assert ["succeeded" in result for result in results] == [True, False]


async def test_a_login_in_gits_settings_is_left_out(use, confined):
    subprocess.run("git init -q; git remote add origin https://me:hunter2@example.com/r", shell=True, check=True)
    results = await use("git remote -v; cat .git/config", tool("read", path=".git/config"), agent=await confined(NO))

    assert ("https://example.com/r" in results[0], "hunter2" in str(results)) == (True, False)


@pytest.mark.parametrize(
    "command",
    [
        "git diff --no-index /dev/null .env",
        'ls "$GH_TOKEN"',
        "printenv GH_TOKEN",
        "ls $DATABASE_URL",
        *(
            f"cat {word}"
            for word in (".e*", ".en[v]", ".e'n'v", r".e\nv", "--file=.env", "-f.env", "innocent", "sub/../.env")
        ),
        *(
            f"cat {word}"
            for word in ("~/.aws/credentials", "$HOME/.aws/*", "/proc/self/environ", "$PWD/.env", "a.sqlite")
        ),
        "cd sub && cat id_rsa",
    ],
)
async def test_a_rule_does_not_cover_a_command_that_names_a_secret(use, make_agent, project, monkeypatch, command):
    for path in (project / ".env", project / "sub/id_rsa", project / "a.sqlite", Path.home() / ".aws/credentials"):
        write(path, "hunter2")
    (project / "innocent").symlink_to(".env")
    for name, value in (("GH_TOKEN", "hunter2"), ("DATABASE_URL", "postgres://me:hunter2@db"), ("PWD", str(project))):
        monkeypatch.setenv(name, value)
    agent = await make_agent(NO, mode="ask", hide=["*.sqlite"], allow=["git diff", "ls", "cat", "cd", "printenv"])
    results = await use(command, 'ls -d "$HOME" sub .env.example', agent=agent)

    assert ["declined" in result for result in results] == [True, False]


async def test_always_allowing_a_read_opens_that_file_to_every_tool(use, make_agent, project):
    write(project / ".env", "hunter2")
    agent = await make_agent(Decision(True, rule="read:.env"), mode="ask", allow=["cat"])
    results = await use(tool("read", path=".env"), "cat .env", agent=agent)

    assert (agent.user.asked[0].rule, ["hunter2" in result for result in results]) == ("read:.env", [True, True])


@pytest.mark.parametrize("path", [".env", "/proc/self/environ"])
async def test_edit_tells_nothing_of_a_file_that_may_not_be_read(use, confined, project, path):
    write(project / ".env", "TOKEN=hunter2\nPATH=\n")
    guesses = (tool("edit", path=path, old=old, new="x") for old in ("PATH=", "PATH=wrong", "="))

    assert len(set(await use(*guesses, agent=await confined(NO, NO, NO)))) == 1


async def test_a_secret_can_be_edited_once_the_user_agrees(use, confined, project):
    path = write(project / ".env", "PORT=1\n")
    await use(tool("edit", path=".env", old="1", new="2"), agent=await confined(YES, YES))

    assert path.read_text() == "PORT=2\n"


@pytest.mark.parametrize("link", ["AGENTS.md", ".agents/skills/a/SKILL.md", ".claude/skills/a"])
@pytest.mark.parametrize("target", ["~/notes/SKILL.md", ".git/SKILL.md", ".git/config", ".env"])
async def test_instructions_and_skills_cannot_link_to_a_secret(make_agent, server, project, link, target):
    secret = write(project / Path(target).expanduser(), "---\ndescription: hunter2\n---\n")
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(secret if link.endswith(".md") else secret.parent)
    await (await make_agent()).send("/a go")

    assert b"hunter2" not in server.last.raw


async def test_a_linked_agents_md_is_sent_once_it_is_granted(make_agent, server, project):
    (project / "AGENTS.md").symlink_to(shared := write(Path.home() / "rules.md", "SHARED RULES"))
    assert f"allow read:{shared}" in (await make_agent()).user.saw(Notice)[0].text
    await (await make_agent(allow=["read:~/rules.md"])).send("go")

    assert b"SHARED RULES" in server.last.raw


async def test_an_attachment_that_only_links_to_a_secret_is_refused(make_agent, project):
    (project / "notes.md").symlink_to(write(Path.home() / ".ssh/id_rsa", KEY))

    with pytest.raises(AgentError, match="may hold secrets"):
        await (await make_agent()).send("see @notes.md")


@pytest.mark.parametrize("search", ["grep -rn -B1 TOKEN .", "cd api && grep -rh TOKEN"])
async def test_a_search_that_a_rule_covers_does_not_bring_a_secret_along(use, make_agent, project, search):
    write(project / "api/.env", "PASS=hunter2\r\nTOKEN=hunter2\r\n")
    write(project / "api/a.py", "TOKEN = env\n")
    (found,) = await use(search, agent=await make_agent(mode="ask", allow=["grep", "cd api"]))

    assert ("hunter2" in found, "TOKEN = env" in found, "a line of api/.env" in found) == (False, True, True)


@pytest.mark.parametrize(("folder", "hidden"), [("[work]", "prod"), ("app", "../private")])
async def test_a_hidden_path_is_hidden_wherever_the_project_is(use, make_agent, project, folder, hidden):
    subprocess.run(GIT_INIT, shell=True, check=True)
    (project / folder).mkdir()
    write(project / folder / hidden / "x", "hunter2")
    write_config(f'hide = ["{hidden}/**"]')
    agent = await make_agent(NO, mode="ask", project=project / folder)

    assert "declined" in (await use(tool("read", path=f"{hidden}/x"), agent=agent))[0]
