import json

import pytest

from tests.acp.editor import text_of
from tests.support.server import call, run
from tests.support.system import until, write

# Puts any approval through the real gate, once the command has started.
ASKS = """
import asyncio, json, pathlib
from tui_agent.base.changes import Choice
from tui_agent.base.events import Approval
from tui_agent.tools.approval.gate import Gate

decide, beside = Gate.decide, set()

async def ask_meanwhile(gate, request, emit):
    async def ask():
        while not pathlib.Path("started").exists():
            await asyncio.sleep(0.01)
        decision = await decide(gate, Approval({fields}, call_id=request.call_id), emit)
        pathlib.Path("decided").write_text(json.dumps([decision.approved, decision.rule, sorted(decision.toggled)]))

    beside.add(asyncio.create_task(ask()))
    return await decide(gate, request, emit)

Gate.decide = ask_meanwhile
"""
WAITS = "touch started; until [ -e decided ]; do echo waiting; sleep 0.02; done"


def options_of(request):
    return [(option["kind"], option["name"]) for option in request["options"]]


@pytest.fixture
def decided(start, server, project):
    """Asks while a command runs. Returns the session, and what was decided."""

    async def ask(fields, *answers):
        thread = await (await start(prelude=ASKS.format(fields=fields))).new()
        thread.editor.answers += ["allow", *answers]
        server.script(run(WAITS))
        await thread.prompt("go")
        return thread, json.loads((project / "decided").read_text())

    return ask


async def test_a_command_asks_in_full_and_runs_only_if_allowed(asking, server, project):
    server.script(run("touch no", "touch yes # \u202e"))
    asking.editor.answers += ["decline", "allow"]
    await asking.prompt("go")
    request = asking.asked[1]["toolCall"]

    assert [path.name for path in project.iterdir()] == ["yes"]
    assert request["title"] == "Run this command? touch yes # <U+202E>"
    assert (request["kind"], text_of(request)) == ("execute", "```\ntouch yes # <U+202E>\n```")
    assert request["toolCallId"] == asking.cards[1]["toolCallId"]
    assert [card["status"] for card in asking.cards] == ["failed", "completed"]


@pytest.mark.parametrize(("scope", "asked_in_the_next"), [("session", 1), ("project", 0)])
async def test_always_names_its_rule_and_keeps_it(asking, server, scope, asked_in_the_next):
    server.script(run("touch a", "touch b"), "done", run("touch c"))
    asking.editor.answers += [scope, "allow"]
    await asking.prompt("go")
    following = await asking.editor.new()
    await following.prompt("go")

    assert [options_of(request) for request in asking.asked] == [
        [
            ("allow_once", "Allow"),
            ("allow_always", "Always allow “touch” in this session"),
            ("allow_always", "Always allow “touch” in this project"),
            ("reject_once", "Decline"),
        ]
    ]
    assert len(following.asked) == asked_in_the_next


async def test_there_is_no_always_where_no_rule_would_do(asking, server):
    server.script(run("sh -c true"))
    asking.editor.answers.append("project")
    await asking.prompt("go")

    assert options_of(asking.asked[0]) == [("allow_once", "Allow"), ("reject_once", "Decline")]
    assert "declined" in server.results[0]


async def test_a_change_asks_with_its_diff(asking, server, project):
    server.script(call("edit", path=write(project / "a", "old\n").name, old="old", new="new"))
    asking.editor.answers.append("decline")
    await asking.prompt("go")

    assert asking.asked[0]["toolCall"]["content"] == [
        {"type": "diff", "path": str(project / "a"), "oldText": "old\n", "newText": "new\n"}
    ]
    assert (project / "a").read_text() == "old\n"


async def test_a_secret_file_is_not_asked_for_as_a_read_that_clients_approve_unseen(asking, server, project):
    server.script(call("read", path=write(project / ".env", "KEY=1").name))
    asking.editor.answers.append("decline")
    await asking.prompt("go")

    assert asking.asked[0]["toolCall"]["kind"] == "other"
    assert "It may hold secrets" in text_of(asking.asked[0]["toolCall"])


async def test_a_sub_agent_asks_on_its_own_card(asking, server):
    server.script(call("task", prompt="look"), run("touch a"))
    asking.editor.answers.append("allow")
    await asking.prompt("go")

    assert asking.asked[0]["toolCall"]["toolCallId"] == asking.cards[1]["toolCallId"]
    assert asking.asked[0]["toolCall"]["title"] == "Sub-agent “look” asks: Run this command? touch a"


async def test_any_answer_but_an_option_declines(asking, server, project):
    selected = {"outcome": "selected", "optionId": ["allow"]}
    answers = [{"error": {"code": -32601, "message": "No"}}, {"result": True}, {"result": {"outcome": selected}}, "yes"]
    asking.editor.answers += answers
    server.script(run(*["touch a"] * len(answers)))
    await asking.prompt("go")

    assert not (project / "a").exists()
    assert all("could not ask the user" in result for result in server.results)


async def test_an_answer_of_cancelled_ends_the_turn(asking, server):
    server.script(run("touch a"))
    asking.editor.answers.append({"result": {"outcome": {"outcome": "cancelled"}}})

    assert (await asking.prompt("go"), len(server.requests)) == ("cancelled", 1)


async def test_cancelling_withdraws_the_question_and_a_late_yes_runs_nothing(asking, server, project):
    server.script(run("touch a"))
    turn = asking.begin("go")
    await until(lambda: asking.asked)
    asking.cancel()

    assert await turn == {"stopReason": "cancelled"}
    assert asking.editor.sent("$/cancel_request") == [{"requestId": 1}]
    asking.editor.send(id=1, result={"outcome": {"outcome": "selected", "optionId": "allow"}})
    await asking.prompt("again")
    assert not (project / "a").exists()


async def test_a_new_kind_asked_while_a_command_runs_has_a_card_that_output_leaves_alone(decided):
    thread, decision = await decided('"Let it reach this host?", "example.invalid", "host", rule="a:b"', "session")
    command, question = thread.cards

    assert decision == [True, "a:b", []]
    assert thread.asked[1]["toolCall"]["toolCallId"] == question["toolCallId"]
    assert (question["title"], question["status"]) == ("Let it reach this host? example.invalid", "completed")
    assert command["status"] == "completed"


@pytest.mark.parametrize(
    ("answers", "decision"),
    [
        (["allow"], [True, "", []]),
        (["decline"], [False, "", []]),
        (["choose", "decline", "allow", "allow"], [True, "", [0, 2]]),
    ],
)
async def test_a_batch_shows_each_diff_and_can_be_taken_one_by_one(decided, project, answers, decision):
    diff = r'f"--- {n}\n+++ {n}\n@@ -1,1 +1,1 @@\n-old\n+{n}\n"'
    fields = f'"Make these?", kind="change", choices=tuple(Choice(n, "", n != "c", {diff}) for n in "abc")'
    thread, decided_on = await decided(fields, *answers)
    diffs = [[one["newText"] for one in asked["toolCall"]["content"] if "path" in one] for asked in thread.asked[1:]]

    assert decided_on == decision
    assert diffs == [["a\n", "b\n", "c\n"], ["a\n"], ["b\n"], ["c\n"]][: len(answers)]
    assert "[x] b" in text_of(thread.asked[1]["toolCall"]) and "[ ] c" in text_of(thread.asked[1]["toolCall"])
