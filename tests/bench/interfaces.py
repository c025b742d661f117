"""The same work through the screen, -p, the async API and --acp, at a usual size and at ten times that."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import tui_agent
from tests.acp.editor import Editor
from tests.bench.rig import Timed, report, scratch
from tests.bench.speed import END
from tests.support.server import Say, call, run, tool
from tests.support.system import write

REDRAWING = r"printf '\033[?1049h'; for n in $(seq {}); do printf '\033[H'; seq $n $((n + 38)); done"


def typing(times):
    return [run("python3 -qi"), *(call("job", number=1, input=f"{n} + 1\n") for n in range(5 * times))]


def edits(times):
    for n in range(20 * times):
        write(Path(f"src/part_{n}.py"), "".join(f"value_{line} = {line}\n" for line in range(300)))
    return [Say("", [tool("edit", path=f"src/part_{n}.py", old="value_77 =", new="name =") for n in range(20 * times)])]


def sweep(times):
    for n in range(200 * times):
        write(Path(f"src/part_{n // 20}/unit_{n}.py"), "old = 1\n")
    return [run("grep -rl old . | xargs sed -i s/old/new/")]


# Each gives the model's replies, for work of so many times the usual size.
WORK = {
    "20 commands": lambda times: [run(f"echo {n}") for n in range(20 * times)],
    "5 lines typed to Python": typing,
    "20 edits in one reply": edits,
    "A `sed` over 200 files": sweep,
    "A coloured `grep` of 300,000 lines": lambda times: [run(f"seq {300_000 * times} | grep --color=always 1")],
    "A screen redrawn 200 times": lambda times: [run(REDRAWING.format(200 * times))],
    "4 sub-agents": lambda times: [Say("", [tool("task", prompt=f"look at {n}") for n in range(4 * times)])],
}
OPTIONS = ("--mode", "auto", "--max-iter", "9999")


async def on_the_screen(server):
    with Timed(server, *OPTIONS, "go") as screen:
        await screen.sees(END)


async def with_p(server):
    argv = [sys.executable, "-m", "tui_agent", "--url", server.url, *OPTIONS, "-p", "go"]
    await asyncio.to_thread(subprocess.run, argv, input=b"", capture_output=True, check=True)


async def from_python(server):
    async with tui_agent.open_agent(url=server.url, mode="auto", max_iter=9999) as agent:
        async for _ in agent.stream("go"):
            pass


async def in_an_editor(server):
    editor = await Editor.start("--url", server.url, *OPTIONS, is_strict=False)
    await editor.call("initialize", protocolVersion=1)
    await (await editor.new()).prompt("go")
    await editor.quit()


async def seconds(work, times, interface):
    """From the first request to the last."""
    with scratch() as server:
        replies, arrivals = work(times), []

        def answer(request):
            arrivals.append(time.perf_counter())
            is_a_subagents = b"\\n\\nlook at" in request.raw
            return Say("seen") if is_a_subagents else replies.pop(0) if replies else Say(END)

        server.answer, server.is_strict = answer, False
        await interface(server)
        return arrivals[-1] - arrivals[0]


async def interfaces():
    for name, work in WORK.items():
        cells = [
            "; ".join([f"{await seconds(work, times, interface):.2f}" for times in (1, 10)])
            for interface in (on_the_screen, with_p, from_python, in_an_editor)
        ]
        report(name, " | ".join(cells))


ALL = (interfaces,)
