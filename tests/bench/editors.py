"""--acp as an editor meets it, at a usual size and at ten times that."""

import asyncio
import contextlib
import statistics
import time
from pathlib import Path

import psutil

from tests.acp.editor import Editor
from tests.bench.rig import report, scratch
from tests.support.server import Say, call, run
from tests.support.system import write


@contextlib.asynccontextmanager
async def editor_on(server):
    server.is_strict = False
    editor = await Editor.start("--url", server.url, "--mode", "yolo", "--max-iter", "9999", is_strict=False)
    await editor.call("initialize", protocolVersion=1)
    yield editor
    await editor.quit()


async def milliseconds(work):
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


def memory(editor):
    return f"{psutil.Process(editor.process.pid).memory_info().rss / 1e6:.0f} MB"


async def acp_start():
    with scratch() as server:
        greetings, sessions = [], []
        for _ in range(9):
            started = time.perf_counter()
            async with editor_on(server) as editor:
                greetings.append((time.perf_counter() - started) * 1000)
                sessions.append(await milliseconds(editor.new()))
                used = memory(editor)
        report("ACP: launch to `initialize`", f"{statistics.median(greetings):.0f} ms")
        report("ACP: the first session", f"{statistics.median(sessions):.0f} ms, {used}")


async def acp_rounds():
    for rounds in (100, 1000):
        with scratch() as server:
            async with editor_on(server) as editor:
                thread = await editor.new()
                server.script(*[server.prepared(run("true"))] * rounds)
                took = await milliseconds(thread.prompt("go"))
                report(f"ACP: {rounds:,} tool rounds", f"{took / rounds:.1f} ms each, {memory(editor)}")
            async with editor_on(server) as editor:
                report("ACP: loading that session", f"{await milliseconds(editor.load(thread.name)):.0f} ms")


async def acp_sessions():
    for count in (5, 50):
        with scratch() as server:
            async with editor_on(server) as editor:
                folders = [write(Path(f"{n}/file").absolute(), "").parent for n in range(count)]
                threads = [await editor.new(folder) for folder in folders]
                server.answer = lambda request: Say("done") if request.raw.count(b'"tool"') >= 5 else run("true")
                took = await milliseconds(asyncio.gather(*(thread.prompt("go") for thread in threads)))
                report(f"ACP: {count} sessions at once, 5 rounds each", f"{took:.0f} ms, {memory(editor)}")


async def acp_output():
    for megabytes in (10, 100):
        with scratch() as server:
            async with editor_on(server) as editor:
                thread = await editor.new()
                server.script(run(f"yes 'a line of some ordinary length' | head -c {megabytes}000000"), "", run("yes"))
                took = await milliseconds(thread.prompt("go"))
                sent, turn = len(str(editor.messages)), thread.begin("go")
                await thread.shows("y\ny\n")
                thread.cancel()
                figures = f"{took:.0f} ms, {sent / 1000:.0f} kB sent, {memory(editor)}"
                report(f"ACP: {megabytes} MB of output", f"{figures}; a cancel takes {await milliseconds(turn):.0f} ms")


async def acp_text():
    for scale in (1, 10):
        with scratch() as server:
            async with editor_on(server) as editor:
                thread = await editor.new()
                await thread.prompt("warm up")
                server.script(server.prepared(Say("word " * 2000 * scale)))
                report(f"ACP: a reply of {2000 * scale:,} pieces", f"{await milliseconds(thread.prompt('go')):.0f} ms")
                write(Path("file"), "".join(f"line {n} {'old' * (n % 10 == 0)}\n" for n in range(5000 * scale)))
                server.script(call("edit", path="file", old="old", new="new", all=True))
                report(f"ACP: an edit in {500 * scale:,} places", f"{await milliseconds(thread.prompt('go')):.0f} ms")


ALL = [acp_start, acp_rounds, acp_sessions, acp_output, acp_text]
