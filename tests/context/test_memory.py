import time

import pytest

from tests.support.front_end import NO
from tests.support.server import tool
from tests.support.system import write
from tui_agent.base.storage import memory_file
from tui_agent.base.tokens import estimate
from tui_agent.context.knowledge import memory, relevance
from tui_agent.context.knowledge.memory import Memories

FACT = "The integration tests need the postgres container"
ASKS = "Why do the integration tests hang?"


@pytest.fixture
async def memories(make_agent):
    return Memories((await make_agent()).workspace)


@pytest.fixture
def recalled(make_agent, server):
    async def ask(text=ASKS, agent=None, **options):
        await (agent or await make_agent(**options)).send(text)
        return server.last.texts("user")[-1].removeprefix(text)

    return ask


async def test_a_relevant_memory_is_attached_dated_once_a_session(use, recalled, make_agent):
    await use(tool("remember", fact=FACT))
    agent = await make_agent()

    assert await recalled("Rename the login button", agent) == ""
    assert f"#1 ({time.strftime('%Y-%m-%d')}) {FACT}" in await recalled(agent=agent)
    assert await recalled(agent=agent) == ""
    assert await recalled(bare=True) == ""


async def test_only_the_users_own_memories_cross_projects(use, recalled, tmp_path):
    await use(tool("remember", fact=FACT), tool("remember", fact="Likes integration tests short", scope="user"))
    elsewhere = await recalled(project=tmp_path)

    assert ("postgres" in elsewhere, "Likes" in elsewhere) == (False, True)


@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_saving_is_approved(use, make_agent, mode):
    await use(tool("remember", fact=FACT), agent=(agent := await make_agent(NO, mode=mode)))

    assert (agent.user.asked[0].subject, memory_file().exists()) == (FACT, False)


async def test_a_repeat_strengthens_a_correction_replaces_and_a_neighbour_stays(use, memories):
    await use(tool("remember", fact=FACT), tool("remember", fact="integration tests need a Postgres container."))
    assert [(one.id, one.strength) for one in memories.all()] == [(1, 2)]
    *_, missing = await use(
        tool("remember", fact="The integration tests need the redis container"),
        tool("remember", fact="The integration tests use SQLite", replaces=1),
        tool("remember", fact="x", replaces=9),
    )

    assert [(one.id, one.fact.split()[-1], one.strength) for one in memories.all()] == [
        (1, "SQLite", 1),
        (2, "container", 1),
    ]
    assert "no memory #9" in missing


async def test_a_memory_whose_file_changed_is_marked(use, recalled, project):
    path = write(project / "compose.yml", "a")
    await use(tool("remember", fact=FACT, files=["compose.yml"]))
    assert "stale" not in await recalled()
    path.write_text("b")

    assert "possibly stale, as compose.yml changed" in await recalled()


async def test_unused_memories_fade_and_confirmed_ones_last(use, memories, monkeypatch):
    await use(*[tool("remember", fact=FACT)] * 3, tool("remember", fact="Integration tests are slow on Fridays"))
    later = time.time() + 200 * memory.DAY
    monkeypatch.setattr(memory.time, "time", lambda: later)

    assert [one.fact for one in memories.relevant(ASKS)] == [FACT]


async def test_recall_keeps_to_its_budget_and_takes_any_text(use, recalled):
    await use(*(tool("remember", fact=f"{FACT} " + f"detail{n} " * 30) for n in range(8)))

    assert 0 < estimate(await recalled(ASKS + " \" OR * NEAR( '; DROP -- ^")) < 220


async def test_a_forgotten_memory_leaves_no_trace(use, memories):
    await use(tool("remember", fact="The password is zanzibar"))
    memories.forget(memories.all()[0])

    assert b"zanzibar" not in memory_file().read_bytes()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The database is on port 5432", "The database is on port 6543"),
        ("Always squash commits", "Never squash commits"),
    ],
)
async def test_a_changed_number_or_a_negation_is_a_correction(use, memories, old, new):
    await use(tool("remember", fact=old), tool("remember", fact=new))

    assert [(one.fact, one.strength) for one in memories.all()] == [(new, 1)]


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        ("Deploy to staging first", "The deployment broke things"),
        ("The docs are built with mkdocs", "Preview the documentation site"),
        ("Translations go in locales/", "Translate the new button label"),
        ("Dependencies must be MIT licensed", "Can we depend on a GPL library?"),
        ("Migrations are made with alembic", "Migrate the orders table"),
    ],
)
def test_another_form_of_a_facts_subject_is_enough(fact, message):
    facts = [fact, "Add a test for each change to a file"]

    assert [bool(score) for score in relevance.scores(relevance.words_of(message), facts)] == [True, False]
