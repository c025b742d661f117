import asyncio
import json

import pytest

from tests.support.dialects import chat_chunk as chunk
from tests.support.server import ModelServer, Raw, Say, refusal, sse
from tests.support.system import until
from tui_agent.base.errors import AgentError
from tui_agent.base.events import Retrying
from tui_agent.base.settings import Endpoint
from tui_agent.providers import transport
from tui_agent.providers.failures import ContextOverflow, failure


@pytest.mark.parametrize(
    ("api", "error"),
    [
        *[("chat", Raw(b"busy", status)) for status in (408, 429, 500, 502, 503, 529)],
        ("chat", sse(chunk({"content": "Hel"}), {"error": {"code": 429, "message": "slow down"}})),
        ("chat", sse(chunk({"content": "Hel"}, "error"))),
        ("anthropic", sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
        ("responses", sse({"type": "response.failed", "response": {"error": {"code": "server_error"}}})),
        ("responses", sse({"type": "error", "code": "server_error", "message": "oops"})),
        ("ollama", Raw(b'{"error":"runner stopped"}\n')),
    ],
)
async def test_a_passing_failure_is_retried_visibly(make_agent, server, api, error):
    server.script(error, "Hello")
    agent = await make_agent(api=api)

    assert (await agent.send("go")).text == "Hello"
    assert len(agent.user.saw(Retrying)) == 1


@pytest.mark.parametrize(
    "error",
    [
        Raw({"error": {"code": "insufficient_quota"}}, 429),
        Raw({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, 429),
        Raw(b'[{"error": {"message": "API key not valid"}}]', 400),
        Raw({"error": {"details": [{"quotaId": "RequestsPerDayPerProject"}, {"retryDelay": "1s"}]}}, 429),
        Raw(b"", 401),
        Raw(b"", 402),
        Raw(b"", 500, {"x-should-retry": "false"}),
        Raw(b"", 429, {"retry-after": "3600"}),
        sse({"error": {"code": "insufficient_quota"}}),
    ],
)
async def test_a_lasting_failure_stops_at_once(make_agent, server, error):
    server.script(error)

    with pytest.raises(AgentError):
        await (await make_agent()).send("go")
    assert len(server.requests) == 1


async def test_retries_run_out(make_agent, server):
    server.answer = lambda _: Raw(b"down", 500)

    with pytest.raises(AgentError, match=r"down\. Gave up after 6 tries"):
        await (await make_agent()).send("go")


async def test_retry_after_is_obeyed_and_an_interruption_ends_the_wait(make_agent, server):
    server.script(Raw(b"", 429, {"retry-after": "100"}))
    agent = await make_agent()
    turn = asyncio.create_task(agent.send("go"))
    (retrying,) = await until(lambda: agent.user.saw(Retrying))
    turn.cancel()
    await asyncio.wait([turn])

    assert (retrying.seconds, len(server.requests)) == (100, 1)


@pytest.mark.parametrize(
    ("message", "window"),
    [
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        ("This model's maximum context length is 8192 tokens", 8192),
        ("Input tokens exceed the configured limit of 272000 tokens", 272_000),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8)", 8),
        ("too large for model with 32768 maximum context length", 32_768),
        ('{"error":{"type":"exceed_context_size_error","n_prompt_tokens":6045,"n_ctx":4096}}', 4096),
        ("the input length exceeds the context length", None),
        ("Context size has been exceeded.", None),
        ("You passed 8193 input tokens. However, the model's context length is only 8192 tokens", 8192),
        ("This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072),
        ("Input is too long for requested model.", None),
        ("Please reduce the length of the messages or completion.", None),
        ("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", 200_000),
        ("The input token count exceeds the maximum number of tokens allowed 1048576.", 1_048_576),
    ],
)
def test_an_overflow_is_recognised_with_its_window(message, window):
    error = failure(Endpoint("http://host"), 400, json.dumps({"error": message}), {})

    assert isinstance(error, ContextOverflow)
    assert error.window == window


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "38s"}]}}], 38),
        ({"error": {"message": json.dumps({"details": [{"retryDelay": "2.5s"}]})}}, 2.5),
        ({"error": {"message": "Please try again in 1m26.4s."}}, 86.4),
        ({"error": {"message": "Please try again in 250ms."}}, 0.25),
        ({"error": {"message": "Please retry after 20 seconds."}}, 20),
        ({"error": {"details": [{"retryDelay": "0s"}]}}, None),
        ({"error": {"message": "Too many tokens. Reduce the length of the prompt, or try again in ...s"}}, None),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    error = failure(Endpoint("http://host"), 429, json.dumps(body), {})

    assert (error.transient, error.retry_after) == (True, seconds)


def anthropic_refusal(events):
    details = {"type": "refusal", "category": "cyber", "explanation": "It could enable harm"}
    return [
        *events[:-2],
        {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}},
        events[-1],
    ]


def azure_filter(events):
    verdicts = {"hate": {"filtered": False}, "violence": {"filtered": True}}
    return [*events[:-3], {"choices": [{"finish_reason": "content_filter", "content_filter_results": verdicts}]}]


def responses_filter(events):
    response = events[-1]["response"] | {"incomplete_details": {"reason": "content_filter"}}
    return [*events[:-1], {"type": "response.incomplete", "response": response}]


@pytest.mark.parametrize(
    ("api", "spoil", "reason"),
    [
        ("anthropic", anthropic_refusal, "It could enable harm"),
        ("chat", azure_filter, r"content filter .*\(violence\)"),
        ("chat", lambda events: [*events[:-3], chunk({}, "content_filter: RECITATION")], "RECITATION"),
        ("chat", lambda events: [chunk({"refusal": "I can"}), chunk({"refusal": "not"}), *events], "I cannot"),
        ("responses", responses_filter, "content filter"),
        ("responses", lambda events: [{"type": "response.refusal.delta", "delta": "I cannot"}, *events], "I cannot"),
        ("responses", lambda _: [{"type": "error", "code": "content_filter", "message": "Blocked"}], "Blocked"),
    ],
)
async def test_a_declined_reply_ends_the_turn_with_its_reason(make_agent, server, project, api, spoil, reason):
    server.script(sse(*spoil(list(server.events(api, [], Say("So", ["touch x"]))))))
    agent = await make_agent(api=api)

    with pytest.raises(AgentError, match=f"declined to answer: .*{reason}"):
        await agent.send("go")
    assert (len(server.requests), (project / "x").exists()) == (1, False)
    assert (await agent.send("something else")).text == "done"


@pytest.mark.parametrize(
    "error", [refusal("The prompt was filtered", code="content_filter"), refusal("Your input was flagged", 403)]
)
async def test_a_filtered_prompt_is_neither_a_bad_key_nor_an_overflow(make_agent, server, error):
    server.script("ok", error)
    agent = await make_agent()
    await agent.send("words " * 2000)

    with pytest.raises(AgentError, match="declined to answer"):
        await agent.send("more")
    assert len(server.requests) == 2


def test_a_local_model_may_be_silent_for_ten_minutes():
    assert transport.TIMEOUT.read > 600


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_a_redirect_takes_nothing_to_another_host(make_agent, server, api):
    with ModelServer() as other:
        server.pages["/v1/models"] = Raw(b"", 307, {"location": f"{other.url}/models"})
        server.script(Raw(b"", 307, {"location": f"{other.url}/messages"}))

        with pytest.raises(AgentError, match="redirects to"):
            await (await make_agent(api=api, key="secret", model="mock")).send("go")
        assert not other.requests
        assert not other.seen_headers


async def test_a_call_that_gemini_could_not_parse_is_asked_for_again(make_agent, server):
    server.script(sse({"choices": [{"delta": {}, "finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}))

    assert (await (await make_agent()).send("go")).text == "done"
