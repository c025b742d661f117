"""One test for each way in which real servers' streams differ."""

import contextlib
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import dialects
from tests.support.dialects import chat_chunk as chunk
from tests.support.server import APIS, Raw, Say, frame, sse
from tui_agent.base.events import Delta
from tui_agent.providers.failures import ServerError
from tui_agent.providers.framing import Framer

RECORDINGS = Path(__file__).parent.parent / "recordings"
STOP = chunk({}, "stop")


def fragment(arguments, name="bash", **fields):
    arguments = json.dumps({"command": arguments}) if arguments.startswith("echo") else arguments
    return chunk({"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]})


@pytest.mark.parametrize(
    "events",
    [
        [fragment("echo a", id="1"), fragment("echo b", id="2")],
        [fragment("echo a", id="1", index=0), fragment("echo b", id="2", index=0)],
        [fragment("echo a", index=0), fragment("echo b", index=1)],
        [fragment("echo a"), fragment("echo b")],
        [fragment("echo a", id="same", index=0), fragment("echo b", id="same", index=1)],
        [fragment('{"command":', id="1", index=0), fragment('"echo a"}', None, id="x", index=0), fragment("echo b")],
        [fragment('{"command":', id="1", index=0), fragment('"echo a"}', id="1", index=0), fragment("echo b")],
        [fragment('{"command":', index=0), fragment("echo b", index=1), fragment('"echo a"}', None, index=0)],
    ],
    ids=["no index", "index 0", "no id", "neither", "one id", "id a fragment", "name repeated", "interleaved"],
)
async def test_calls_are_told_apart_and_run_on_finish_reason_stop(make_agent, server, events):
    server.script(sse({"choices": []}, {"choices": [{"index": 0}]}, *events, STOP))
    await (await make_agent()).send("go")

    assert [result[-1] for result in server.results] == ["a", "b"]


async def test_comments_line_separators_and_split_characters(make_agent, server):
    event = json.dumps(chunk({"content": "a\u2028é🎉\u0085b"}, "stop"), ensure_ascii=False)
    body = f": PROCESSING\r\n\r\nevent: x\r\ndata:{event}\r\n\r\ndata: [DONE]\r\n\r\n".encode()
    server.script(Raw([bytes([byte]) for byte in body]))

    assert (await (await make_agent()).send("go")).text == "a\u2028é🎉\u0085b"


async def test_surrogates_are_joined_or_replaced(make_agent, server):
    halves = [frame("chat", chunk({"content": half})) for half in ("\ud83c", "\udf89", " \ud83c!")]
    server.script(Raw([*halves, frame("chat", STOP)]))
    agent = await make_agent()

    assert (await agent.send("go \udcff")).text == "🎉 \ufffd!"
    assert "".join(delta.text for delta in agent.user.saw(Delta)) == "🎉 \ufffd!"
    await agent.send("again")


WHOLE_BODIES = {
    "chat": {
        "choices": [
            {"message": {"content": "Hi", "tool_calls": fragment("echo a")["choices"][0]["delta"]["tool_calls"]}}
        ]
    },
    "responses": {
        "status": "completed",
        "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "call_id": "c", "name": "bash", "arguments": '{"command": "echo a"}'},
        ],
    },
    "anthropic": {
        "type": "message",
        "stop_reason": "tool_use",
        "content": [
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "echo a"}},
        ],
    },
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("api", WHOLE_BODIES)
async def test_a_proxy_that_ignores_stream(make_agent, server, api, indent):
    server.script(Raw(json.dumps(WHOLE_BODIES[api], indent=indent).encode()))
    await (await make_agent(api=api)).send("go")

    assert (server.last.texts("assistant"), server.results[0][-1]) == (["Hi"], "a")


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*tool_call.*")), ids=lambda path: path.name)
async def test_replies_recorded_from_real_servers(make_agent, server, path):
    apis = {"api_chat": "ollama", "_chat_": "chat", "responses": "responses", "messages": "anthropic"}
    server.script(Raw(path.read_bytes()))
    agent = await make_agent(api=next(api for word, api in apis.items() if word in path.name))
    await agent.send("go")

    assert server.last.texts("call") == ['{"command": "ls data | wc -l"}']
    assert agent.session.messages[1].usage.input > 100


@pytest.mark.parametrize("api", APIS)
async def test_a_reply_cut_by_length_never_runs_its_call(make_agent, server, project, api):
    server.script(Say("So", ["touch x"], cut=True))
    agent = await make_agent(api=api)
    await agent.send("go")
    await agent.send("again")

    assert not (project / "x").exists()
    assert api == "ollama" or "cut off" in server.results[0]


async def test_half_written_arguments_from_a_real_server_leave_a_valid_history(make_agent, server):
    server.script(Raw((RECORDINGS / "llama-server_chat_stream_tool_call_cut.sse").read_bytes()))
    await (await make_agent()).send("go")

    assert server.last.texts("call") == ["{}"]


@pytest.mark.parametrize("api", APIS)
async def test_a_dropped_connection_is_retried_and_nothing_is_doubled(make_agent, server, project, api):
    dropped = Say("Hello", ["touch x"])
    total = len(list(getattr(dialects, api)(dropped, [("c", "bash", '{"command": "touch x"}')], 1)))
    dropped.drop_after = total - (3 if api == "chat" else 1)
    server.script(dropped, "Hello")
    agent = await make_agent(api=api)
    await agent.send("go")

    assert [message.text for message in agent.session.messages] == ["go", "Hello"]
    assert not (project / "x").exists()


@pytest.mark.parametrize(
    "broken",
    [
        sse('{"choices": [{"del'),
        sse({"choices": "x"}),
        sse(chunk({"content": 5})),
        sse(chunk({"content": "x"})),
        Raw(b""),
    ],
)
async def test_a_malformed_or_unfinished_stream_is_retried(make_agent, server, broken):
    server.script(broken, "whole")

    assert (await (await make_agent()).send("go")).text == "whole"


JSON_OBJECTS = st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=8), max_size=2), max_size=4)


@given(JSON_OBJECTS, st.sampled_from(["data: {}\n\n", "data:{}\r\n\r\n", "event: e\rdata: {}\r\r", "{}\n"]), st.data())
def test_framing_does_not_depend_on_where_packets_end(objects, layout, data):
    body = "".join(layout.format(json.dumps(one, ensure_ascii=False)) for one in objects).encode()
    cuts = sorted(data.draw(st.sets(st.integers(0, len(body)))) | {0, len(body)})
    framer = Framer()
    events = [event for start, end in zip(cuts, cuts[1:], strict=False) for event in framer.feed(body[start:end])]  # noqa: RUF007

    assert events + framer.finish() == objects


@given(
    st.lists(st.sampled_from([b"data:", b"\n", b"\r", b"{", b"}", b"[", b"]", b'"a"', b":", b"1", b"\xff", b"[DONE]"]))
)
def test_framing_gives_objects_or_a_clear_error(pieces):
    framer = Framer()
    try:
        events = [event for piece in pieces for event in framer.feed(piece)] + framer.finish()
    except ServerError as error:
        assert error.transient
    else:
        assert all(isinstance(event, dict) for event in events)


def mutations(value, rng):
    """The value with one part, somewhere inside it, swapped for something of the wrong shape."""
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed = value.copy()
        changed[key] = mutations(value[key], rng)
        return changed
    return rng.choice([None, 5, -1, 1e400, "", "x", "\ud83d", [], [None], {}, {"type": "x"}, True])


@pytest.mark.parametrize("api", APIS)
async def test_no_misshapen_event_crashes_a_turn_or_spoils_the_session(make_agent, server, api):
    rng, agent = random.Random(api), await make_agent(api=api, tools="read", session="fuzzed")
    server.is_strict = False  # A damaged signature is rightly sent back as it came.
    events = list(server.events(api, [], Say("Hi", [("read", {"path": "x"})], reasoning="Hm")))
    for _ in range(200):
        at = rng.randrange(len(events))
        damaged = [*events[:at], mutations(events[at], rng), *events[at + 1 :]]
        server.script(Raw(b"".join(frame(api, event if event == "[DONE]" else json.dumps(event)) for event in damaged)))
        with contextlib.suppress(ServerError):
            await agent.send("go")
    await agent.close()

    assert len((await make_agent(api=api, session="fuzzed")).session.messages) == len(agent.session.messages) > 400


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("content", "reasoning", "text"),
    [
        ("\n<think>Hmm < so.</think>\n\nYes, <think> it is.", "Hmm < so.", "Yes, <think> it is."),
        ("<think>Never closed", "Never closed", ""),
        ("<thin", "", "<thin"),
        ("A <think>tag</think>", "", "A <think>tag</think>"),
    ],
)
async def test_a_think_block_that_opens_the_text_is_reasoning(make_agent, server, content, reasoning, text, size):
    server.script(sse(*(chunk({"content": content[at : at + size]}) for at in range(0, len(content), size)), STOP))
    await (agent := await make_agent()).send("go")

    assert (agent.messages[1].reasoning, agent.messages[1].text) == (reasoning, text)
