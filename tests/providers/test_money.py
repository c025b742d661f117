"""Prompts are cached, and replies are priced."""

import pytest
from genai_prices import Usage, calc_price

from tests.support.dialects import chat_chunk as chunk
from tests.support.server import Raw, Say, refusal, run, sse
from tui_agent.base.events import Notice
from tui_agent.providers.server import Window

CALL = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "true"}'}}


def marked(request):
    return ["cache_control" in str(message) for message in request.body["messages"]]


def counted(**usage):
    return sse(chunk({"content": "Hi"}, "stop"), {"choices": [], "usage": usage})


@pytest.mark.parametrize("model", ["claude-opus-5", "bedrock/us.anthropic.claude-sonnet-5", "team-Sonnet"])
async def test_claude_behind_a_gateway_is_cached_up_to_the_last_message(make_agent, server, model):
    server.script(run("true"))
    await (await make_agent(model=model)).send("go")

    assert list(map(marked, server.requests)) == [[True, True], [True, False, False, True]]
    assert "cache_control" not in server.last.body


@pytest.mark.parametrize(
    ("sign", "is_claude"),
    [
        ({"model": "claude-opus-5", "usage": {"prompt_tokens": 900}}, True),
        ({"model": "mock", "usage": {"prompt_tokens": 900, "cache_creation_input_tokens": 0}}, True),
        ({"model": "gpt-5.6", "usage": {"prompt_tokens": 900}}, False),
    ],
)
async def test_claude_under_an_alias_is_known_by_its_reply(make_agent, server, sign, is_claude):
    server.script(sse(chunk({"tool_calls": [CALL]}, "stop"), sign))
    await (await make_agent()).send("go")

    assert any(marked(server.last)) == is_claude


async def test_openrouter_caches_claude_by_itself(make_agent, service):
    server = service("https://openrouter.ai/v1")
    await (await make_agent(url=server.url, model="~anthropic/claude-opus-latest")).send("go")

    assert (server.last.body["cache_control"], any(marked(server.last))) == ({"type": "ephemeral"}, False)


async def test_where_a_whole_request_cannot_be_marked_its_last_message_is(make_agent, server):
    extra = Raw({"message": "cache_control: Extra inputs are not permitted"}, 400)
    server.script(run("true"), "done")
    server.answer = lambda request: extra if "cache_control" in request.body else server.replies.popleft()
    await (await make_agent(api="anthropic")).send("go")

    assert marked(server.last) == [False, False, True]
    assert "cache_control" in server.last.body["system"][0]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_a_server_that_refuses_all_caching_still_works_and_the_user_is_told(make_agent, server, api):
    server.refuse({b"cache_control": refusal("Unknown field: cache_control")})
    agent = await make_agent(api=api, model="claude-opus-5")

    assert (await agent.send("go")).text == "done"
    assert "paid for in full" in agent.user.saw(Notice)[0].text


async def test_gemini_gives_its_window_and_its_thinking_is_counted(make_agent, service):
    def native(handler):
        is_keyed = handler.headers["x-goog-api-key"] == "secret" and "authorization" not in handler.headers
        return {"inputTokenLimit": 1_048_576} if is_keyed else Raw(b"", 401)

    server = service("https://generativelanguage.googleapis.com/v1beta/openai")
    server.paths, server.pages = {"/v1beta/openai/chat/completions": "chat"}, {"/v1beta/models/gemini-2.5-pro": native}
    server.script(counted(prompt_tokens=1000, completion_tokens=10, total_tokens=11_000))
    agent = await make_agent(url=server.url, key="secret", model="models/gemini-2.5-pro")
    usage = (await agent.send("go")).usage

    assert agent.link.model.server.window == Window(1_048_576, "server")
    assert usage.output == 10_000
    assert usage.cost > 0.05


@pytest.mark.parametrize(
    ("host", "model", "provider", "listed_as"),
    [
        ("api.groq.com", "openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"),
        ("gateway.invalid", "groq/openai/gpt-oss-120b", "groq", "openai/gpt-oss-120b"),
        ("bedrock-runtime.us-east-1.amazonaws.com", "openai.gpt-oss-120b-1:0", "aws", "openai.gpt-oss-120b-1:0"),
        ("gateway.invalid", "bedrock/us.anthropic.claude-sonnet-5", "aws", "us.anthropic.claude-sonnet-5"),
        ("gateway.invalid", "anthropic/claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5"),
    ],
)
async def test_a_reply_is_priced_as_its_own_provider_sells_it(make_agent, service, host, model, provider, listed_as):

    server = service(f"https://{host}/v1")
    server.script(counted(prompt_tokens=1000, completion_tokens=100))
    agent = await make_agent(url=server.url, model=model)
    listed = calc_price(Usage(input_tokens=1000, output_tokens=100), listed_as, provider_id=provider)

    assert (await agent.send("go")).usage.cost == float(listed.total_price)
    assert agent.link.model.server.window == Window(listed.model.context_window, "table")


async def test_another_providers_price_is_not_passed_off_as_this_ones(make_agent, service):
    server = service("https://api.groq.com/v1")
    server.script(Say("Hi"))

    assert (await (await make_agent(url=server.url, model="gpt-4o")).send("go")).usage.cost is None
