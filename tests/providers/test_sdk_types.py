"""Our requests, against the types in each vendor's own SDK. The SDKs are slow to import, so each test does that."""

import importlib

import pytest

from tests.support.dialects import chat_chunk as chunk
from tests.support.sdk_types import problems
from tests.support.server import Raw, Say, refusal, sse, tool
from tui_agent.base.settings import EFFORTS, Endpoint

TYPES = {
    "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
}


def problems_in(api, body):
    if api == "ollama":
        from ollama._types import ChatRequest

        return [] if ChatRequest.model_validate(body) else ["empty"]
    module, name = TYPES[api]
    return problems(body, getattr(importlib.import_module(module), name))


def all_problems(server):
    return [found for request in server.requests for found in problems_in(request.api, request.body)]


def test_the_check_finds_what_is_missing_unknown_or_wrong():
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}

    assert problems_in("responses", {"stream": True, "input": [said]})
    assert len(problems_in("chat", {"stream": True, "messages": [], "colour": 1, "reasoning_effort": "lots"})) == 3


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("api", [*TYPES, "ollama"])
async def test_a_whole_conversation_at_every_effort(make_agent, server, project, api, bare):
    (project / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    thought = "" if api == "chat" else "Hmm."  # OpenAI's chat sends none, so none goes back.
    server.script(Say("Looking.", ["true", "false", tool("read", path="shot.png")], reasoning=thought))
    agent = await make_agent(api=api, bare=bare)
    await agent.send("See @shot.png")
    for effort in EFFORTS:
        agent.link.model.set_effort(effort)
        await agent.send("again")
    await agent.connect(Endpoint(server.url, api=api, model="another"))
    await agent.send("and you?")

    assert all_problems(server) == []


async def test_anthropic_with_its_workarounds(make_agent, server):
    refusals = map(refusal, ("cache_control: Extra inputs are not permitted", "adaptive thinking is not supported"))
    server.script(*refusals, Say("Looking.", ["true"], reasoning="Hmm."))
    await (await make_agent(api="anthropic", effort="high")).send("go")

    assert (len(server.requests), all_problems(server)) == (4, [])


async def test_a_response_whose_reasoning_cannot_go_back(make_agent, server):
    content = [{"type": "output_text", "text": "Hi", "annotations": []}]
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    server.script(Raw({"output": [{"type": "reasoning", "id": "rs_1", "summary": []}, said]}))
    agent = await make_agent(api="responses")
    await agent.send("go")
    await agent.send("again")

    assert (server.last.texts("assistant"), all_problems(server)) == (["Hi"], [])


async def test_mistral_gets_its_thinking_back(make_agent, service):
    from mistralai.client.models import ChatCompletionStreamRequest

    def thinking(text, **fields):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}

    server = service("https://api.mistral.ai/v1")
    parts = [thinking("Let me "), thinking("see.", signature="S")]
    server.script(sse(*(chunk({"content": [part]}) for part in parts), chunk({"content": "Hi"}, "stop")))
    agent = await make_agent(url=server.url, model="magistral", effort="high")
    await agent.send("go")
    await agent.send("again")
    body = server.last.body
    as_read = ChatCompletionStreamRequest.model_validate(body).model_dump(by_alias=True)

    assert as_read["messages"][2]["content"] == body["messages"][2]["content"]
    assert body["messages"][2]["content"] == [thinking("Let me see.", signature="S"), {"type": "text", "text": "Hi"}]
    assert body.keys() <= as_read.keys()
