"""What each provider needs to be sent."""

import base64
import json

import pytest

from tests.support.dialects import chat_chunk as chunk
from tests.support.front_end import YES
from tests.support.server import APIS, ModelServer, Raw, Say, refusal, run, sse
from tui_agent.base.events import Notice
from tui_agent.base.messages import Call, Reply, Request, Result, User
from tui_agent.base.settings import Endpoint
from tui_agent.providers.protocols.chat import Chat
from tui_agent.providers.server import Server

PNG = b"\x89PNG\r\n\x1a\n\0\0"
CALL = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "true"}'}}


@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_opaque_data_goes_back_to_its_own_provider_only(make_agent, server, api):
    server.script(Say("Looking.", ["true"], reasoning="Private thought."))
    agent = await make_agent(api=api)
    await agent.send("go")
    with ModelServer() as other:
        await agent.connect(Endpoint(other.url, api=api))
        await agent.send("again")

    assert b"SEALED" in server.last.raw
    assert b"SEALED" not in other.last.raw
    assert b"Private" not in other.last.raw


@pytest.mark.parametrize("first", APIS)
@pytest.mark.parametrize("second", APIS)
async def test_a_conversation_survives_a_change_of_protocol(make_agent, server, first, second):
    server.script(Say("Looking.", ["echo a", "echo b"], reasoning="Hmm."))
    agent = await make_agent(api=first, bare=True)
    await agent.send("go")
    with ModelServer() as other:
        if second == "ollama":
            other.pose_as_ollama()
        await agent.connect(Endpoint(other.url, api=second))
        await agent.send("again")

    assert [result[-1] for result in other.results] == ["a", "b"]


async def test_openai_gets_its_items_back_whole(make_agent, server):
    server.script(Say("Looking.", ["true"], reasoning="Hmm."))
    await (await make_agent(api="responses", effort="low")).send("go")
    reasoning, message, call = server.last.body["input"][1:4]

    assert (reasoning["id"], message["phase"], call["id"]) == ("rs_1", "commentary", "fc_call_1_0")
    assert (server.last.body["store"], server.last.body["reasoning"]["effort"]) == (False, "low")


async def test_reasoning_that_openai_cannot_find_again_is_dropped_with_its_siblings_ids(make_agent, server):
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", **CALL["function"]}
    server.script(Raw({"output": [{"type": "reasoning", "id": "rs_1", "summary": []}, call]}))
    await (await make_agent(api="responses")).send("go")

    assert b"rs_1" not in server.last.raw
    assert b"fc_1" not in server.last.raw


async def test_deepseek_and_kimi_get_reasoning_content_on_every_reply(make_agent, server):
    server.script(Say("", ["true"], reasoning="Hmm."), run("true"))
    await (await make_agent()).send("go")

    assert [m["reasoning_content"] for m in server.last.body["messages"] if m["role"] == "assistant"] == ["Hmm.", ""]


async def test_openrouter_and_gemini_get_their_signatures_and_no_other_field(make_agent, server):
    details, signature = [{"type": "reasoning.encrypted", "data": "X"}], {"google": {"thought_signature": "S"}}
    calls = [chunk({"tool_calls": [fragment]}) for fragment in (CALL, {"extra_content": signature})]
    server.script(sse(chunk({"reasoning": "Hmm.", "reasoning_details": details}), *calls, chunk({}, "stop")))
    await (await make_agent()).send("go")
    message = server.last.body["messages"][2]

    assert (message["reasoning"], message["reasoning_details"]) == ("Hmm.", details)
    assert message["tool_calls"][0]["extra_content"] == signature
    assert "reasoning_content" not in message


@pytest.mark.parametrize(
    ("host", "present", "absent"),
    [
        ("generativelanguage.googleapis.com", b"skip_thought_signature_validator", b"reasoning_content"),
        ("api.deepseek.com", b'"reasoning_content":""', b"skip_thought"),
        ("api.mistral.ai", b'"content":"ok"},{"role":"assistant"', b"stream_options"),
        ("openrouter.ai", b'"cache_control"', b"a-long-foreign-id"),
    ],
)
def test_another_models_history_is_made_acceptable(host, present, absent):
    wire = Chat(Server(Endpoint(f"https://{host}"), "", "chat", "anthropic/m"))
    call = Call("a-long-foreign-id", "bash", "{}")
    body = wire.body(Request("", [], [User("go"), Reply(calls=(call,)), Result("ok", call_id=call.id), User("more")]))

    assert present in body
    assert absent not in body


async def test_anthropic_is_asked_to_cache_and_think(make_agent, server):
    await (await make_agent(api="anthropic", key="secret", effort="high")).send("go")
    body = server.last.body

    assert body["cache_control"] == {"type": "ephemeral"}
    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "high"})
    assert server.last.headers["x-api-key"] == "secret"


async def test_thinking_bound_to_another_prefix_is_stripped_for_good(make_agent, server):
    unbound = refusal("messages.1.content.0: block is bound to a different conversation")
    server.script(Say("", ["true"], reasoning="Old."), unbound, Say("", ["true"], reasoning="New."))
    await (await make_agent(api="anthropic")).send("go")

    assert b"Old." not in server.last.raw
    assert b"New." in server.last.raw


@pytest.mark.parametrize("api", APIS)
async def test_an_image_reaches_the_model(make_agent, server, project, api):
    (project / "shot.png").write_bytes(PNG)
    await (await make_agent(api=api)).send("What is in @shot.png?")

    assert base64.b64encode(PNG) in server.last.raw


@pytest.mark.parametrize(
    "wording",
    ["image input is not supported", "image_url is only supported by certain models", "not a multimodal model"],
)
async def test_a_model_that_cannot_see_still_gets_the_text(make_agent, server, project, wording):
    (project / "shot.png").write_bytes(PNG)
    server.script(Raw({"error": {"message": wording}}, 400))
    agent = await make_agent()
    await agent.send("What is in @shot.png?")

    assert "cannot see images" in server.last.texts("user")[0]
    assert "cannot see images" in agent.user.saw(Notice)[0].text


@pytest.mark.parametrize(
    "reason", ["Could not process image", "Unsupported image format", "image exceeds 5 MB maximum"]
)
async def test_one_refused_image_costs_no_other(make_agent, server, project, reason):
    for name in ("before", "bad", "after"):
        (project / f"{name}.png").write_bytes(PNG + name.encode())
    server.refuse({base64.b64encode(PNG + b"bad"): refusal(reason)})
    agent = await make_agent()
    for name in ("before", "bad", "after"):
        await agent.send(f"See @{name}.png")

    assert server.last.raw.count(b"data:image/png") == 2
    assert "the server refused it" in server.last.texts("user")[1]
    assert ["refused an image" in notice.text for notice in agent.user.saw(Notice)] == [True]


@pytest.mark.parametrize("known_beforehand", [True, False])
async def test_a_model_without_tools_works_through_fences_and_the_same_approval(make_agent, server, known_beforehand):
    if known_beforehand:
        server.pose_as_ollama(["completion"])
    else:
        server.script(Raw({"error": {"message": "gemma3 does not support tools"}}, 400))
    server.script("Let me see.\n```bash\necho hi\n```\nIt printed lies.\n```bash\ntouch x\n```", "It printed hi.")
    agent = await make_agent(YES, mode="ask")

    assert (await agent.send("go")).text == "It printed hi."
    assert [request.subject for request in agent.user.asked] == ["echo hi"]
    assert "tools" not in server.last.body
    assert server.last.texts("assistant") == ["Let me see.\n\n```bash\necho hi\n```"]
    assert server.last.texts("user")[-1].endswith("\nhi")


async def test_reused_ids_and_odd_names_are_made_acceptable_to_the_next_provider(make_agent, server):
    odd = {"id": "call_0", "function": {"name": "bash<|channel|>", "arguments": "{}"}}
    server.script(*[sse(chunk({"tool_calls": [odd]}, "stop"))] * 2)
    agent = await make_agent()
    await agent.send("go")
    await agent.connect(Endpoint(server.url, api="anthropic"))
    await agent.send("again")

    assert len({turn.id for turn in server.last.turns if turn.kind == "call"}) == 2
    assert b"<|" not in server.last.raw


@pytest.mark.parametrize(
    "wording",
    [
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
        "Missing `reasoning_content` field in the assistant message at message index 2.",
    ],
)
async def test_a_gateway_that_asks_for_reasoning_content_gets_it_on_every_reply(make_agent, server, wording):
    server.script(Say("", ["true"]), Raw(wording.encode(), 400), "done")

    assert (await (await make_agent()).send("go")).text == "done"
    assert [m["reasoning_content"] for m in server.last.body["messages"] if m["role"] == "assistant"] == [""]


def thought(index=0, **fields):
    return {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": index, **fields}


SEALED = {"type": "reasoning.encrypted", "index": 0, "data": "X"}
SUMMARY = {"type": "reasoning.summary", "index": 0}


@pytest.mark.parametrize(
    ("fragments", "blocks"),
    [
        (
            [thought(text="Let", signature=""), thought(text=" me"), thought(signature="S", text=None)],
            [thought(text="Let me", signature="S")],
        ),
        (
            [thought(text="a"), thought(1, text="b"), thought(signature="S"), thought(1, signature="T")],
            [thought(text="a", signature="S"), thought(1, text="b", signature="T")],
        ),
        (
            [thought(text="a"), thought(signature="S"), thought(text="b"), thought(signature="T")],
            [thought(text="a", signature="S"), thought(text="b", signature="T")],
        ),
        (
            [SUMMARY | {"summary": "a"}, SUMMARY | {"summary": "b"}, SEALED, SEALED],
            [SUMMARY | {"summary": "ab"}, SEALED, SEALED],
        ),
    ],
)
async def test_fragments_of_reasoning_go_back_as_whole_blocks(make_agent, server, fragments, blocks):
    server.script(
        sse(*(chunk({"reasoning_details": [one]}) for one in fragments), chunk({"tool_calls": [CALL]}, "stop"))
    )
    await (await make_agent()).send("go")

    assert server.last.body["messages"][2]["reasoning_details"] == blocks


def test_fragments_that_an_earlier_release_stored_go_back_whole():
    server = Server(Endpoint("https://openrouter.ai"), "", "chat", "m")
    stored = {"reasoning_details": [thought(text="Let"), thought(text=" me"), thought(signature="S")]}
    history = [User("go"), Reply("Hi", provider="chat openrouter.ai m", opaque=stored), User("more")]
    sent = json.loads(Chat(server).body(Request("", [], history)))["messages"][1]

    assert sent["reasoning_details"] == [thought(text="Let me", signature="S")]
