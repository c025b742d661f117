"""Time and memory of each feature, at a usual size and at ten times that."""

import asyncio
import itertools
import os
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path
from statistics import median

from tests.bench.rig import Timed, report, scratch
from tests.support.server import Say, call, run
from tests.support.system import write
from tui_agent.base.messages import Reply, User
from tui_agent.base.settings import Settings
from tui_agent.sessions.session import Session

END = "Ф"


def time_rounds(server, count):
    """A server that does no work of its own, so that the gaps between requests are the agent's."""
    times = []
    server.is_strict = False

    def answer(_):
        times.append(time.perf_counter())
        return run(f"cat module.py # {len(times)}", text="Next.") if len(times) <= count else Say(END)

    write(Path("module.py"), "value = load('parser cache', 12)\n" * 40)
    server.answer = answer
    return lambda part: f"{median([b - a for a, b in itertools.pairwise(times)][part]) * 1000:.1f} ms"


async def rounds():
    cases = [("yolo", "chat", 200), ("ask", "chat", 200), ("auto", "chat", 200), ("yolo", "chat", 2000)]
    for mode, api, count in cases + [("yolo", api, 200) for api in ("responses", "anthropic", "ollama")]:
        with scratch() as server:
            gap = time_rounds(server, count)
            if api == "ollama":
                server.pose_as_ollama()
            with Timed(server, "--mode", mode, "--allow", "cat", "--api", api, "go") as screen:
                await screen.sees(END)
                figures = f"{gap(slice(20))} at first, {gap(slice(-20, None))} at last, {screen.memory}"
                report(f"{count:,} rounds, {mode}, {api}", figures)
    script = "import sys, tui_agent; tui_agent.run('go', url=sys.argv[1], mode='yolo', max_iter=999)"
    programs = {
        "-p": ["-m", "tui_agent", "--mode", "yolo", "--max-iter", "999", "-p", "go", "--url"],
        "Python": ["-c", script],
    }
    for name, program in programs.items():
        with scratch() as server:
            gap = time_rounds(server, 200)
            subprocess.run([sys.executable, *program, server.url], input=b"", capture_output=True, check=True)
            report(f"200 rounds, {name}", f"{gap(slice(20))} at first, {gap(slice(-20, None))} at last")


async def replies():
    for lines in (5000, 50_000):
        texts = {
            "code fence": "```python\n" + "".join(f"value_{n} = load('name', {n})\n" for n in range(lines)) + "```",
            "table": "| n | name |\n|---|---|\n" + "".join(f"| {n} | **name** {n} |\n" for n in range(lines)),
            "paragraph": "some *words* that never end " * lines,
        }
        scripts = {f"{name} of {len(text) // 1000:,} kB": [Say(f"{text}\n\n{END}")] for name, text in texts.items()}
        scripts[f"`write` of {lines // 5000} MB"] = [
            call("write", path="f.py", content="x = load('a', 12345)\n" * lines * 10),
            END,
        ]
        for name, script in scripts.items():
            with scratch() as server, Timed(server, "--mode", "yolo") as screen:
                server.script(*(server.prepared(one) if isinstance(one, Say) else one for one in script))
                await screen.sees("mock")
                screen.type("go\r")
                done = asyncio.create_task(screen.sees(END))
                keys = await screen.key_delays_until(done.done)
                report(f"A streamed {name}", f"{done.result():.1f} s, {keys}, {screen.memory}")


def store(name, messages):
    session = Session(Settings().sessions_dir, name, str(Path.cwd()))
    pairs = (
        (User(f"question {n} of {name}?"), Reply(f"**Answer** {n}. " + "Some words. " * 30))
        for n in range(messages // 2)
    )
    session.append(*itertools.chain.from_iterable(pairs), Reply(END))
    session.close()


async def sessions():
    for messages in (0, 5000, 50_000):
        with scratch() as server:
            store("long", messages)
            with Timed(server, "--session", "long") as screen:
                await screen.sees("Help")
                shown = asyncio.create_task(screen.sees(END))
                began = time.perf_counter() - screen.started
                keys = await screen.key_delays_until(shown.done)
                opened = began + shown.result()
                await screen.sees("mock")
                figures = f"opens in {opened * 1000:.0f} ms, {keys}, {screen.memory}"
                if messages:
                    top = await screen.after("\tg", "question 0 ")
                    found = await screen.after(f"/question {messages // 2 - 99} \r", f" {messages // 2 - 98} of")
                    since = len(screen.raw)
                    termios.tcsetwinsize(screen.master, (50, 150))
                    resized = await screen.sees("Help", since)
                    figures += (
                        f"; top {top * 1000:.0f} ms, search {found * 1000:.0f} ms, resize {resized * 1000:.0f} ms"
                    )
                report(f"A session of {messages:,} messages", figures)
    for count in (1000, 10_000):
        with scratch() as server:
            for n in range(count):
                store(f"s{n}", 20)
            with Timed(server) as screen:
                await screen.sees("mock")
                opened, found = await screen.after("/resume\r", "question 0"), await screen.after("absent", "Nothing")
                report(f"The picker with {count:,} sessions", f"opens in {opened:.2f} s, searches all in {found:.2f} s")


async def output():
    for lines in (1_000_000, 10_000_000):
        with scratch() as server, Timed(server, "--mode", "yolo") as screen:
            server.script(run(f"yes {'x' * 99} | head -{lines}; printf 'last\\x21\\n'; seq 99"), END)
            await screen.sees("mock")
            screen.type("go\r")
            done = asyncio.create_task(screen.sees(END))
            keys = await screen.key_delays_until(done.done)
            top, found = await screen.after("\x0fg", "more below"), await screen.after("/t!\r", "las")
            figures = f"{done.result():.1f} s, {keys}; top {top * 1000:.0f} ms, search {found:.2f} s, {screen.memory}"
            report(f"{lines // 10_000:,} MB of output", figures)
    with scratch() as server, Timed(server, "--mode", "yolo") as screen:
        server.script(run("seq -f 'step %.0f of many' 1000000 | tr '\\n' '\\r'"), END)
        await screen.sees("mock")
        screen.type("go\r")
        done = asyncio.create_task(screen.sees(END))
        keys = await screen.key_delays_until(done.done)
        report("A line redrawn a million times", f"{done.result():.1f} s, {keys}, {screen.memory}")


async def paste():
    for size in (500_000, 5_000_000):
        with scratch() as server, Timed(server) as screen:
            await screen.sees("mock")
            started = time.perf_counter()
            await asyncio.to_thread(screen.paste, "a line of the paste\r" * (size // 20))
            await screen.sees("Pasted")
            report(f"A paste of {size / 1e6} MB", f"{time.perf_counter() - started:.2f} s, {screen.memory}")


async def repository():
    for count in (10_000, 50_000, 100_000):
        with scratch() as server:
            for n in range(count):
                write(Path(f"src/part_{n // 100}/module_{n}.py"), f"value = {n}\n" * 20)
            subprocess.run("git init -q; git -c core.bigFileThreshold=1 add .", shell=True, check=True)
            os.sync()
            with Timed(server, "--mode", "yolo") as screen:
                await screen.sees("mock")
                first, later = (
                    await screen.after("@module_777", "part_7/"),
                    await screen.after("\x15@dule_999", "part_9/"),
                )
                report(f"`@` in {count:,} files", f"{first * 1000:.0f} ms at first, then {later * 1000:.0f} ms")
                waits = []
                for _ in range(2):
                    arrivals = []
                    reply = Say("", ["echo >> src/part_0/module_0.py"], until=threading.Event())
                    replies = [reply, Say("done")]
                    server.answer = lambda _: arrivals.append(time.perf_counter()) or replies.pop(0)  # noqa: B023
                    asyncio.get_running_loop().call_later(1, reply.until.set)
                    started = time.perf_counter()
                    screen.type("\x15go\r")
                    keys = await screen.key_delays_until(lambda: not replies)  # noqa: B023
                    waits.append(f"{arrivals[-1] - started - 1:.2f} s ({keys})")
                    await asyncio.sleep(2)
                undone = await screen.after("/undo\r", "change  src") + await screen.after("y\r", "Undone")
                delays = f"{waits[0]} the first time, then {waits[1]}"
                report(f"Snapshots in {count:,} files", f"delay a 1 s reply's command by {delays}; undo {undone:.2f} s")


ALL = (rounds, replies, sessions, output, paste, repository)
