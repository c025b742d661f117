import contextlib
import json

import pytest

from tests.support.server import Raw, Say, refusal
from tests.support.system import unused_url
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Notice
from tui_agent.base.settings import Endpoint
from tui_agent.config import remembered
from tui_agent.providers import discovery
from tui_agent.providers.server import Window


async def connected(agent):
    await agent.connect()
    return agent.link.model


@pytest.mark.parametrize(
    ("path", "api"),
    [("", "chat"), ("/v1/", "chat"), ("/v1/responses", "responses"), ("/v1/messages?beta=1", "anthropic")],
)
async def test_the_url_is_a_host_a_base_or_a_whole_endpoint(make_agent, server, path, api):
    await (await make_agent(url=server.origin + path)).send("go")

    assert (server.last.api, server.last.body["model"]) == (api, "mock")


async def test_ollama_gets_its_own_api_and_never_truncates(make_agent, server):
    server.pose_as_ollama()
    await (await make_agent(url=f"{server.url}/chat/completions")).send("go")
    body = server.last.body

    assert (server.last.api, body["truncate"], body["shift"]) == ("ollama", False, False)
    assert body["options"] == {"num_ctx": 32_768}


async def test_ollama_is_not_credited_with_more_than_the_model_was_trained_for(make_agent, server):
    model = await connected(await make_agent(api="ollama", context_window=1_000_000))

    assert model.server.window.tokens == 131_072


async def test_a_missing_ollama_model_says_how_to_get_it(make_agent, server):
    agent = await make_agent(api="ollama", model="qwen")
    server.pages["/api/show"] = Raw({"error": "model not found"}, 404)

    with pytest.raises(AgentError, match=r"it has: mock.*ollama pull qwen"):
        await agent.connect()


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
async def test_a_chosen_protocol_is_kept_even_on_ollama(make_agent, server, api):
    server.pose_as_ollama()
    await (await make_agent(api=api)).send("go")

    assert server.last.api == api


@pytest.mark.parametrize("tags", [Raw(b"", 404), {"models": [{"name": "koboldcpp", "model": "koboldcpp/m"}]}])
async def test_a_version_page_alone_does_not_make_an_ollama(make_agent, server, tags):
    server.pages |= {"/api/version": {"version": "0.7.0"}, "/api/tags": tags}
    await (await make_agent()).send("go")

    assert server.last.api == "chat"


@pytest.mark.parametrize("model", ["big:cloud", "big:120b-cloud"])
async def test_an_ollama_cloud_model_has_its_whole_window(make_agent, model):
    assert (await connected(await make_agent(api="ollama", model=model))).server.window.tokens == 131_072


@pytest.mark.parametrize(
    ("set_to", "loaded", "window"),
    [(4096, None, 32_768), (8192, None, 8192), (65_536, None, 65_536), (4096, 6000, 32_768), (4096, 50_000, 50_000)],
)
async def test_ollama_keeps_the_window_that_it_was_set_to(make_agent, server, set_to, loaded, window):
    def load(handler):
        assert "options" not in json.loads(handler.body)
        server.pages["/api/ps"] = {"models": [{"name": "mock:latest", "context_length": set_to}]}
        return {"done": True}

    server.pages["/api/generate"] = load
    server.pages["/api/ps"] = {"models": [{"name": "mock:latest", "context_length": loaded}] if loaded else []}
    await (await make_agent(api="ollama")).send("go")

    assert server.last.body["options"] == {"num_ctx": window}


async def test_ollamas_variable_is_respected_however_small(make_agent, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "4096")
    await (await make_agent(api="ollama")).send("go")

    assert server.last.body["options"] == {"num_ctx": 4096}


@pytest.mark.parametrize(
    ("given", "api", "path"),
    [
        ("/anthropic", None, "/anthropic/v1/messages"),
        ("/v1/account/claude/", "anthropic", "/v1/account/claude/v1/messages"),
        ("/anthropic/v1", "anthropic", "/anthropic/v1/messages"),
        ("/claude/messages", None, "/claude/messages"),
    ],
)
async def test_an_anthropic_base_gets_its_version(make_agent, server, given, api, path):
    server.paths = {path: "anthropic"}

    assert (await (await make_agent(url=server.origin + given, api=api, model="m")).send("go")).text == "done"


NOT_OVER_CHAT = refusal(
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)


@pytest.mark.parametrize("model", [None, "gpt-5.6"])
async def test_an_azure_deployment_names_its_model_and_moves_to_responses(make_agent, server, model):
    chat = "/openai/deployments/prod/chat/completions"
    server.paths = {chat: "chat", "/openai/v1/responses": "responses"}
    server.script(NOT_OVER_CHAT)
    await (await make_agent(url=f"{server.origin}{chat}?api-version=2025-01-01", key="secret", model=model)).send("go")

    assert [request.path for request in server.requests] == [f"{chat}?api-version=2025-01-01", "/openai/v1/responses"]
    assert (server.last.body["model"], server.last.headers["api-key"]) == ("prod", "secret")


@pytest.mark.parametrize("why", ["the user chose chat", "the proxy has only chat"])
async def test_where_responses_is_ruled_out_reasoning_is_turned_off(make_agent, server, why):
    if why == "the proxy has only chat":
        del server.paths["/v1/responses"]
    server.answer = lambda request: Say("done") if request.body.get("reasoning_effort") == "none" else NOT_OVER_CHAT
    agent = await make_agent(api="chat" if why == "the user chose chat" else None)
    await agent.send("go")

    assert {request.api for request in server.requests} == {"chat"}
    assert "Reasoning is off" in agent.user.saw(Notice)[0].text


def listing(**fields):
    return {"/v1/models": {"data": [{"id": "mock", **fields}]}}


LM_STUDIO = {"key": "mock", "max_context_length": 99_999, "loaded_instances": [{"config": {"context_length": 4096}}]}


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        (listing(meta={"n_ctx": 4096, "n_ctx_train": 99_999}), Window(4096, "server")),
        (listing(meta=None) | {"/props": {"default_generation_settings": {"n_ctx": 4096}}}, Window(4096, "server")),
        (listing() | {"/api/v1/models": {"models": [LM_STUDIO]}}, Window(4096, "server")),
        (listing(context_length=4096), Window(4096, "server")),
        (listing(id="gpt-4o"), Window(128_000, "table")),
        (listing(id="us.anthropic.claude-sonnet-4-5-20250929-v1:0"), Window(200_000, "table")),
        (listing(meta={"n_ctx_train": 99_999}), Window(32_768, "guess")),
    ],
)
async def test_the_window_is_the_served_one(make_agent, server, pages, window):
    server.pages = pages
    agent = await make_agent()

    assert (await connected(agent)).server.window == window
    assert agent.conversation.used.window_guessed == (window.source == "guess")


async def test_an_overflow_corrects_the_window(make_agent, server):
    server.script(Raw({"error": {"message": "maximum context length is 8192 tokens"}}, 400))
    agent = await make_agent()
    with contextlib.suppress(AgentError):
        await agent.send("go")

    assert agent.conversation.used.window == 8192


async def test_several_models_need_a_choice(make_agent, server):
    server.pages["/v1/models"] = {"data": [{"id": "a"}, {"id": "b"}, {"id": "text-embedding"}]}

    with pytest.raises(UsageError, match=r"2 models \(a, b\).*--model"):
        await (await make_agent()).connect()


async def test_a_server_that_is_loading_is_waited_for(make_agent, server):
    answers = [server.pages["/v1/models"]] * 2 + [Raw({"error": {"message": "Loading model"}}, 503)]
    server.pages["/v1/models"] = lambda _: answers.pop()

    assert (await connected(await make_agent())).server.model == "mock"


async def test_a_model_name_alone_finds_its_local_server(make_agent, server, monkeypatch):
    monkeypatch.setattr(discovery, "LOCAL_SERVERS", (Endpoint(unused_url()), Endpoint(server.origin)))

    assert (await (await make_agent(url=None, model="mock")).send("go")).text == "done"


async def test_a_local_server_is_sent_the_key_that_was_saved_for_it(make_agent, server, monkeypatch):
    monkeypatch.setattr(discovery, "LOCAL_SERVERS", (Endpoint(server.origin),))
    remembered.remember_key(Endpoint(server.origin, "saved"))
    await (await make_agent(url=None, model="mock")).send("go")

    assert {headers["authorization"] for headers in server.seen_headers} == {"Bearer saved"}
