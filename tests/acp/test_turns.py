import base64
import threading

import pytest

from tests.acp.editor import Refused, text_of
from tests.support.dialects import chat_chunk
from tests.support.server import Say, call, refusal, run, sse, tool
from tests.support.system import is_alive, pids_in, until, write

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(20)).decode()


def image(data=PNG, media_type="image/png"):
    return {"type": "image", "mimeType": media_type, "data": data}


def link(path, lines=""):
    return {"type": "resource_link", "name": path.name, "uri": path.as_uri() + lines}


def embedded(uri, **contents):
    return {"type": "resource", "resource": {"uri": uri, **contents}}


async def test_thinking_and_text_stream_before_the_reply_ends(thread, server):
    server.script(Say("Hello there,\u2028world", reasoning="Hmm", pause_after=2, until=(go_on := threading.Event())))
    turn = thread.begin("hi")
    await until(lambda: thread.text() == "Hello")
    go_on.set()

    assert await turn == {"stopReason": "end_turn"}
    assert (thread.text("agent_thought_chunk"), thread.text()) == ("Hmm", "Hello there,\u2028world")
    assert not thread.updates("user_message_chunk")
    assert thread.updates("session_info_update")[0]["title"] == "hi"


async def test_usage_has_the_tokens_the_window_and_the_cost(thread, server):
    usage = {"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 10, "cost": 0.25}}
    server.script(sse(chat_chunk({"content": "ok"}, "stop"), usage, "[DONE]"))
    await thread.prompt("hi")
    last = thread.updates("usage_update")[-1]

    assert (last["size"], last["cost"]) == (100_000, {"amount": 0.25, "currency": "USD"})
    assert 900 <= last["used"] < 1000


async def test_a_change_shows_as_a_diff_at_its_line(thread, server, project):
    write(project / "a.py", "".join(f"{n}\n" for n in range(1, 21)))
    server.script(call("edit", path="a.py", old="10\n", new="ten\n"), call("write", path="b.py", content="new"))
    await thread.prompt("go")
    edit, created = thread.cards

    assert (edit["title"], edit["kind"], edit["status"]) == ("edit a.py", "edit", "completed")
    assert edit["locations"] == [{"path": str(project / "a.py"), "line": 7}]
    assert [(one["oldText"], one["newText"]) for one in edit["content"]] == [
        ("7\n8\n9\n10\n11\n12\n13\n", "7\n8\n9\nten\n11\n12\n13\n")
    ]
    assert created["content"] == [{"type": "diff", "path": str(project / "b.py"), "oldText": None, "newText": "new"}]


async def test_a_commands_output_shows_while_it_runs(thread, server, project):
    server.script(run(r"printf '\e[31mearly ```\e[0m\n'; until [ -e go ]; do sleep 0.01; done; echo late; exit 3"))
    turn = thread.begin("go")
    await thread.shows("````\nearly ```\n````")
    assert thread.cards[0]["status"] == "in_progress"
    write(project / "go", "")
    await turn

    assert thread.cards[0]["status"] == "failed"
    assert "exit code 3).\nearly ```\nlate" in text_of(thread.cards[0])


async def test_a_flood_of_output_is_sent_only_as_its_end(thread, server):
    server.script(run("seq 500000; sleep 100"))
    turn = thread.begin("go")
    await thread.shows("499999\n500000")
    thread.cancel()
    await turn
    live = [text_of(update) for update in thread.updates("tool_call_update") if "status" not in update]

    assert max(map(len, live)) < 9000
    assert "[All of it is in " in live[-1]


async def test_a_sub_agents_calls_show_and_its_talk_does_not(thread, server):
    server.script(call("task", prompt="look"), run("echo inner", text="muttering"), "found it", "done")
    await thread.prompt("go")

    assert [(card["title"], card["status"]) for card in thread.cards] == [
        ("task look", "completed"),
        ("↳ echo inner", "completed"),
    ]
    assert ("found it" in text_of(thread.cards[0]), thread.text()) == (True, "done")


async def test_malformed_calls_and_reused_ids_get_cards_of_their_own(thread, server):
    def calling(arguments):
        calls = [{"index": 0, "id": "same", "function": {"name": "read", "arguments": arguments}}]
        return sse(chat_chunk({"tool_calls": calls}, "tool_calls"), "[DONE]")

    server.is_strict = False
    server.script(calling("{oops"), calling('{"path": 7}'))
    await thread.prompt("go")

    assert [card["status"] for card in thread.cards] == ["failed", "failed"]


async def test_cancelling_ends_the_command_and_answers_after_the_last_update(thread, server, project):
    server.script(run("echo $$ > pids; sleep 100", "echo never"), "still here")
    turn, waiting = thread.begin("go"), thread.begin("and then")
    (pid,) = await pids_in(project / "pids", 1)
    thread.cancel()
    thread.cancel()

    assert [await turn, await waiting] == [{"stopReason": "cancelled"}] * 2
    assert not is_alive(pid)
    assert [card["status"] for card in thread.cards] == ["failed", "failed"]
    assert "result" in thread.editor.messages[-1]
    assert (await thread.prompt("again"), thread.text()) == ("end_turn", "still here")


async def test_a_cancel_right_behind_its_prompt_holds(thread, server):
    server.script(Say("never", until=threading.Event()))
    turn = thread.begin("go")
    thread.cancel()

    assert await turn == {"stopReason": "cancelled"}


async def test_a_prompt_can_be_cancelled_as_a_request(thread, server):
    server.script(Say("never", until=threading.Event()))
    turn = thread.begin("go")
    await until(lambda: server.requests)
    thread.editor.send(method="$/cancel_request", params={"requestId": 3})

    assert await turn == {"stopReason": "cancelled"}


async def test_prompts_that_overlap_run_in_order(thread, server):
    turns = [thread.begin(text) for text in ("one", "two", "three")]

    assert [await turn for turn in turns] == [{"stopReason": "end_turn"}] * 3
    assert server.last.texts("user") == ["one", "two", "three"]


async def test_a_turn_that_stops_short_says_why(start, server):
    thread = await (await start("--mode", "yolo", "--max-iter", "1")).new()
    server.script(Say("half", cut=True), run("true"), refusal("No such thing", 403))

    assert [await thread.prompt("one"), await thread.prompt("two")] == ["max_tokens", "max_turn_requests"]
    with pytest.raises(Refused, match="No such thing"):
        await thread.prompt("three")
    assert await thread.prompt("four") == "end_turn"


async def test_a_reply_that_is_tried_again_is_set_apart(thread, server):
    server.script(Say("first try", drop_after=1), "second")
    await thread.prompt("go")
    broken, notice, whole = thread.text().split("\n\n")

    assert (broken, whole) == ("first", "second")
    assert "Starting the reply again" in notice
    assert len({update["messageId"] for update in thread.updates("agent_message_chunk")}) == 3


async def test_images_go_both_ways(thread, server, project):
    write(project / "a.png", base64.b64decode(PNG))
    server.script(Say("", [tool("read", path="a.png")]))
    await thread.prompt(image())

    assert f"data:image/png;base64,{PNG}".encode() in server.requests[0].raw
    assert thread.cards[0]["content"] == [{"type": "content", "content": image()}]


async def test_a_linked_file_is_attached_and_any_other_link_is_named(thread, server, project):
    web = {"type": "resource_link", "name": "web", "uri": "https://example.invalid/a"}
    await thread.prompt("See", link(write(project / "a b.py", "inside"), "#L1:2"), "and ", link(project), web)

    assert server.last.texts("user") == [
        'See @"a b.py" #L1:2 and . https://example.invalid/a\n\n<file path="a b.py">\ninside\n</file>'
    ]


async def test_an_embedded_file_beats_the_disk_and_attaches_nothing_further(thread, server, project):
    write(project / "other", "private")
    await thread.prompt("See @a.py", embedded(write(project / "a.py", "saved").as_uri(), text="@other \ud800"))

    assert server.last.texts("user") == ['See @a.py\n\n<file path="a.py">\n@other \ufffd\n</file>']


async def test_a_prompt_that_cannot_be_sent_says_why(thread, server):
    for block, cause in (
        (" ", "is empty"),
        (image("not base64!"), "must be base64"),
        (image("A" * 5_400_000), "over 3.9 MB"),
        (image(media_type="image/tiff"), "Cannot attach image/tiff"),
        (embedded("file:///a.pdf", blob="AAAA", mimeType="application/pdf"), "Cannot attach application/pdf"),
        (embedded("file:///a.txt", text="word " * 400_000), "window has room for"),
        ({"type": "audio"}, "not audio"),
        ({"type": "text", "text": 5}, "text must be a string"),
        (7, "type must be a string"),
    ):
        with pytest.raises(Refused, match=cause):
            await thread.prompt(block)

    assert not server.requests


async def test_a_local_server_reads_the_instructions_before_the_first_prompt(start, server):
    server.pose_as_llama_cpp()
    thread = await (await start()).new()
    await until(lambda: server.requests)
    await thread.prompt("hello")

    assert [request.body.get("max_tokens") == 1 for request in server.requests] == [True, False]
