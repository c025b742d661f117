from tests.support.server import ModelServer
from tui_agent.base.settings import Endpoint
from tui_agent.config.resolve import load_settings
from tui_agent.providers import discovery


async def test_the_first_run_offers_what_it_finds_and_remembers_the_choice(start, server, monkeypatch):
    monkeypatch.setattr(discovery, "LOCAL_SERVERS", (Endpoint(server.origin, name="vLLM"),))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-paid")
    async with start(url=None, wait=False) as screen:
        await screen.shows("│ mock ", "vLLM", "OpenAI", "Run a model on this machine", "Another server")
        await screen.press("enter")
        await screen.idle()
        await screen.turn("go")

    assert "sk-paid" not in str(server.seen_headers) + str(server.last.headers)
    assert (load_settings().endpoint.url, load_settings().endpoint.model) == (server.origin, "mock")


async def test_switch_provider_in_mid_conversation_by_url_and_key(start, server):
    with ModelServer() as other:
        other.pages["/v1/models"] = {"data": [{"id": name, "max_model_len": 9000} for name in ("small", "large")]}
        async with start(key="sk-first") as screen:
            await screen.turn("one")
            await screen.send("/model")
            for shown, typed in (
                ("Choose", "another"),
                ("A base URL", other.url),
                ("API key", "sk-2"),
                ("small", "lar"),
            ):
                await screen.shows(shown)
                await screen.send(typed)
            await screen.shows("Using large", "9,000")
            await screen.turn("two")

    assert (other.last.texts("user"), other.last.headers["authorization"]) == (["one", "two"], "Bearer sk-2")
    assert "sk-first" not in str(other.seen_headers)
    assert load_settings().endpoint.key == "sk-2"
