"""What a refusal teaches, how long it is kept, and how a wrong lesson heals."""

import json
import time

import pytest

from tests.support.server import Raw, Say, refusal, run
from tests.support.system import everything_stored, write
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Notice, Retrying
from tui_agent.base.storage import FOLDERS
from tui_agent.headless.doctor import examine

NO_ENCRYPTION = {b'"include"': refusal("Encrypted content is not supported with this model.", param="include")}
NO_COUNTS = {b"stream_options": refusal("Unrecognized request argument supplied: stream_options")}
NO_ADAPTIVE = {b'"adaptive"': refusal("adaptive thinking is not supported on this model")}
NO_EFFORT = {b"output_config": refusal("This model does not support the effort parameter.")}
NO_DISABLED = {
    b'"disabled"': refusal(
        '"thinking.type.disabled" is not supported for this model. '
        'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
    )
}
NO_BETWEEN = {b"between_tools": refusal('"thinking.type.between_tools" is not supported for this model.')}
NO_THINKING = {b'"thinking"': refusal("thinking: Extra inputs are not permitted")}


def no_level(level):
    return {f'"{level}"'.encode(): refusal(f"Unsupported value: '{level}' is not supported.", param="reasoning.effort")}


def notices(agent):
    return [notice.text for notice in agent.user.saw(Notice)]


def lessons_file():
    return FOLDERS.user_state_path / "servers.json"


async def requests_of_a_new_run(make_agent, server, **options):
    before = len(server.requests)
    await (await make_agent(**options)).send("go")
    return server.requests[before:]


@pytest.mark.parametrize(
    ("api", "effort", "rules", "sent"),
    [
        ("responses", None, NO_ENCRYPTION, {"include": None}),
        (
            "responses",
            "high",
            NO_ENCRYPTION | {b'"effort"': refusal("Unsupported parameter: 'reasoning.effort' is not supported.")},
            {"include": None, "reasoning": None},
        ),
        (
            "responses",
            "low",
            {b'"summary"': refusal("Your organization must be verified", param="reasoning.summary")},
            {"reasoning": {"effort": "low"}},
        ),
        ("responses", "max", no_level("max") | no_level("xhigh"), {"reasoning": {"effort": "high", "summary": "auto"}}),
        ("chat", None, NO_COUNTS, {"stream_options": None}),
        ("chat", "none", no_level("none"), {"reasoning_effort": "minimal"}),
        ("chat", "minimal", no_level("minimal"), {"reasoning_effort": "low"}),
        (
            "chat",
            "low",
            {b"reasoning_effort": refusal("`reasoning_effort` must be one of `none` or `default`")},
            {"reasoning_effort": None},
        ),
        *[
            (
                "anthropic",
                "high",
                rules,
                {"thinking": {"type": "enabled", "budget_tokens": 16_000}, "output_config": None},
            )
            for rules in (NO_ADAPTIVE | NO_EFFORT, NO_EFFORT | NO_ADAPTIVE)
        ],
        ("anthropic", "high", NO_THINKING | NO_EFFORT, {"thinking": None, "output_config": None}),
        ("anthropic", "none", NO_DISABLED, {"thinking": {"type": "between_tools"}}),
        ("anthropic", "none", NO_DISABLED | NO_BETWEEN, {"thinking": None, "output_config": {"effort": "low"}}),
        (
            "anthropic",
            None,
            {b":32000": refusal("max_tokens: 32000 > 4096, which is the maximum allowed for claude-3-haiku-20240307")},
            {"max_tokens": 4096},
        ),
        ("anthropic", None, {b":32000": refusal("max_tokens is too large")}, {"max_tokens": 8192}),
        ("ollama", "max", {b'"max"': Raw({"error": 'invalid think value: "max"'}, 400)}, {"think": "high"}),
        ("ollama", "low", {b'"think":"': Raw({"error": 'think value "low" is not supported'}, 400)}, {"think": True}),
    ],
)
async def test_a_refusal_is_worked_around_and_not_met_again(make_agent, server, api, effort, rules, sent):
    server.refuse(rules)
    assert len(await requests_of_a_new_run(make_agent, server, api=api, effort=effort)) > 1
    (request,) = await requests_of_a_new_run(make_agent, server, api=api, effort=effort)

    assert {name: request.body.get(name) for name in sent} == sent


@pytest.mark.parametrize(
    ("api", "effort", "sent"),
    [
        ("anthropic", None, {"thinking": None, "max_tokens": 32_000}),
        ("anthropic", "none", {"thinking": {"type": "disabled"}}),
        ("anthropic", "minimal", {"output_config": {"effort": "low"}}),
        *[("ollama", *pair) for pair in [("max", {"think": "max"}), ("xhigh", {"think": "max"})]],
        *[("ollama", *pair) for pair in [("minimal", {"think": "low"}), ("none", {"think": False})]],
        ("chat", "high", {"reasoning_effort": "high"}),
        ("chat", None, {"reasoning_effort": None}),
    ],
)
async def test_effort_can_be_changed_on_a_live_connection(make_agent, server, api, effort, sent):
    agent = await make_agent(api=api, effort="medium")
    await agent.connect()
    await agent.send("go")
    agent.set_effort(effort or "default")
    await agent.send("again")

    assert {name: server.last.body.get(name) for name in sent} == sent
    assert not notices(agent)
    with pytest.raises(UsageError, match="no effort lots"):
        agent.set_effort("lots")


async def test_anthropics_own_account_of_a_model_saves_the_refusals(make_agent, service):
    server = service("https://api.anthropic.com")
    no, yes = {"supported": False}, {"supported": True}
    capabilities = {"effort": no, "thinking": {"types": {"adaptive": no, "enabled": yes}}}
    server.pages["/v1/models/m"] = {"max_input_tokens": 200_000, "max_tokens": 20_000, "capabilities": capabilities}
    (request,) = await requests_of_a_new_run(make_agent, server, url=server.url, model="m", effort="low")

    assert (request.body["thinking"], request.body["max_tokens"]) == (
        {"type": "enabled", "budget_tokens": 2000},
        20_000,
    )


async def test_the_user_is_told_once_a_run_of_an_effort_that_they_do_not_get(make_agent, server):
    server.refuse(no_level("max"))
    for _ in range(2):
        server.script(run("true"))
        agent = await make_agent(effort="max")
        await agent.send("go")

        assert notices(agent) == ["This model does not take the effort max, so it gets the nearest that it does."]


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("Unexpected role 'user' after role 'tool'", b'"content":"\xe2\x80\xa6"'),
        ("Function call is missing a thought_signature in functionCall parts", b"skip_thought_signature_validator"),
    ],
)
async def test_a_gateway_gets_the_history_that_its_model_needs(make_agent, server, rule, wanted):
    server.script(run("true"), refusal(rule))
    agent = await make_agent(max_iter=1)
    await agent.send("go")
    await agent.send("more")

    assert wanted in server.last.raw


async def test_reasoning_that_may_not_come_back_is_left_out(make_agent, server):
    server.script(Say("", ["true"], reasoning="Hmm."))
    server.refuse({b"Hmm.": refusal("'messages.2': property 'reasoning_content' is unsupported")})

    assert (await (await make_agent()).send("go")).text == "done"


async def test_a_workaround_that_did_not_help_is_taken_back(make_agent, server):
    server.script(*NO_COUNTS.values(), refusal("no"))
    agent = await make_agent()
    with pytest.raises(AgentError):
        await agent.send("go")
    await agent.send("go")

    assert "stream_options" in server.last.body
    assert not lessons_file().exists()


async def test_a_passing_failure_teaches_nothing(make_agent, server):
    server.script(refusal("the reasoning_effort router timed out", 503))
    agent = await make_agent(effort="high")
    await agent.send("go")

    assert (server.last.body["reasoning_effort"], len(agent.user.saw(Retrying))) == ("high", 1)


@pytest.mark.parametrize(
    ("once", "field"),
    [
        (refusal("stream_options is not supported", 502), "stream_options"),
        (refusal("m does not support tools"), "tools"),
    ],
)
async def test_a_doubtful_or_costly_lesson_lasts_only_for_the_run(make_agent, server, once, field):
    server.script(once)

    assert field not in (await requests_of_a_new_run(make_agent, server))[-1].body
    assert field in (await requests_of_a_new_run(make_agent, server))[-1].body


@pytest.mark.parametrize("change", ["another model", "another window", "a day later", "a failure"])
async def test_a_lesson_is_dropped_when_it_may_be_stale(make_agent, server, change):
    server.script(*NO_COUNTS.values())
    await (await make_agent()).send("go")
    if change == "another model":
        server.pages["/v1/models"]["data"][0]["id"] = "other"
    elif change == "another window":
        server.pages["/v1/models"]["data"][0]["max_model_len"] = 50_000
    elif change == "a day later":
        stored = json.loads(lessons_file().read_text())
        next(entry for entry in stored.values() if isinstance(entry, dict))["learned_at"] = int(time.time()) - 86_401
        lessons_file().write_text(json.dumps(stored))
    else:
        server.script(refusal("no"))
        with pytest.raises(AgentError):
            await (await make_agent()).send("go")
    await (await make_agent()).send("go")

    assert "stream_options" in server.last.body


async def test_an_upgraded_ollama_is_asked_again(make_agent, server):
    server.script(Raw({"error": 'invalid think value: "max"'}, 400))
    await (await make_agent(api="ollama", effort="max")).send("go")
    server.pages["/api/version"] = {"version": "9.0.0"}
    await (await make_agent(effort="max")).send("go")

    assert server.last.body["think"] == "max"


@pytest.mark.parametrize("content", ["{", "[]", '{"version": 99}', '{"version": 1, "x": {"lacks": 5}}'])
async def test_a_damaged_file_of_lessons_is_started_again(make_agent, server, content):
    write(lessons_file(), content)
    server.refuse(NO_COUNTS)
    await (await make_agent()).send("go")

    assert len(await requests_of_a_new_run(make_agent, server)) == 1


async def test_lessons_that_cannot_be_saved_still_serve_the_run(make_agent, server):
    lessons_file().mkdir(parents=True)
    server.refuse(NO_COUNTS)

    assert (await (await make_agent()).send("go")).text == "done"


async def test_a_lesson_holds_no_secret(make_agent, server):
    server.paths = {"/sk-in-path/chat/completions": "chat"}
    server.refuse(NO_COUNTS)
    await (await make_agent(url=f"{server.origin}/sk-in-path?key=sk-in-query", key="sk-in-header", model="m")).send(
        "go"
    )

    assert json.loads(lessons_file().read_text())["version"] == 1
    assert "sk-in" not in lessons_file().read_text()
    assert not any(secret in everything_stored() for secret in (b"sk-in-query", b"sk-in-header"))


async def test_the_doctor_shows_the_lessons_and_asks_the_model_nothing(make_agent, configure, server, capsys):
    server.script(*NO_COUNTS.values())
    await (await make_agent()).send("go")

    assert (await examine(configure()), len(server.requests)) == (0, 2)
    assert "it lacks stream_options" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "ollama"])
async def test_the_doctor_tries_a_tool_call_without_running_it(configure, server, project, capsys, api):
    server.script(run("touch x"), "The port is 8431.")

    assert await examine(configure(api=api), with_trial=True) == 0
    assert "round trip works sandbox" in " ".join(capsys.readouterr().out.split())
    assert (server.results, (project / "x").exists()) == (["[server]\nport = 8431"], False)


async def test_the_doctors_trial_learns_afresh(make_agent, configure, server):
    server.script(*NO_COUNTS.values(), "done", run("true"))
    await (await make_agent()).send("go")
    await examine(configure(), with_trial=True)
    await (await make_agent()).send("go")

    assert all("stream_options" in request.body for request in server.requests[2:])


@pytest.mark.parametrize(("reply", "said"), [(Say("Hello"), "no valid tool call"), (refusal("Not today"), "Not today")])
async def test_a_failed_trial_fails_the_doctor(configure, server, capsys, reply, said):
    server.script(reply)

    assert await examine(configure(), with_trial=True) == 1
    assert said in capsys.readouterr().out


def test_try_needs_the_doctor(cli):
    done = cli("--try")

    assert (done.returncode, done.stderr) == (2, "tui-agent: --try needs --doctor.\n")
