"""What the context costs, how well it is counted, and how well memories are recalled."""

import contextlib
import itertools
import os
import random
import time
import tomllib
from pathlib import Path
from statistics import median

import httpx

from tests.bench.rig import CHECKOUT, report, scratch
from tests.support.front_end import NO, Recorder
from tests.support.long_task import LongTask
from tests.support.server import Say, call, run, tool
from tests.support.system import write
from tui_agent.agent.agent import Agent
from tui_agent.base.events import ContextUsed, Requesting
from tui_agent.base.project import Tenancy
from tui_agent.config.resolve import load_settings
from tui_agent.context.knowledge.memory import Memories
from tui_agent.workspace.workspace import Workspace


async def work(url, *prompts, **options):
    user = Recorder([NO] * 100)
    agent = await Agent.open(load_settings(**{"url": url, "mode": "yolo", "max_iter": 999} | options), user)
    for prompt in prompts:
        await agent.send(prompt)
    await agent.close()
    return agent, user


def billed(requests):
    """Four bytes a token, with the part that repeats the previous request at a tenth."""
    bodies = [b"", *(request.raw for request in requests)]
    cached = [len(os.path.commonprefix(pair)) for pair in itertools.pairwise(bodies)]  # noqa: RUF071
    return round((sum(map(len, bodies)) - 0.9 * sum(cached)) / 4)


async def compaction():
    totals = []
    for window in (200_000, 100_000_000):
        with scratch() as server:
            LongTask(server, 200, window)
            await work(server.url, "the task")
            totals.append(billed(server.requests))
    report("Tokens billed for 200 rounds", f"{totals[0]:,} against {totals[1]:,} ({totals[0] / totals[1]:.0%})")


async def code_mode():
    names = [f"module_{n}.py" for n in range(50)]
    script = (
        "for n in range(50):\n    if 'OLD' in read(f'module_{n}.py'):\n        edit(f'module_{n}.py', 'OLD', 'NEW')"
    )
    reads, edits = (
        [tool("read", path=name) for name in names],
        [tool("edit", path=n, old="OLD", new="NEW") for n in names[::2]],
    )
    ways = {
        "one call a round": [Say("", [one]) for one in reads + edits],
        "batched calls": [Say("", reads), Say("", edits)],
        "one script": [call("code", code=script)],
    }
    for way, replies in ways.items():
        with scratch() as server:
            for n, name in enumerate(names):
                write(Path(name), "value = load('parser cache', 12)\n" * 40 + "OLD\n" * (n % 2 == 0))
            server.script(*replies)
            await work(server.url, "rename", tools="bash,read,edit,write" + ",code" * (way == "one script"))
            assert sum("NEW" in Path(name).read_text() for name in names) == 25
            sent = sum(len(request.raw) for request in server.requests) // 4
            report(f"50 files, {way}", f"{len(server.requests)} requests, {sent:,} tokens sent")


async def _save(memories, fact):
    return await memories.save(fact, is_users=False, origin="", files=(), old=None)


async def recall():
    for path in sorted(Path(__file__).with_name("recall").glob("*.toml")):
        labelled = tomllib.loads(path.read_text())
        with scratch():
            memories = Memories(Workspace(Tenancy(str(Path.cwd()), "logs", "journal", "state"), print))
            ids = {await _save(memories, fact): name for name, fact in labelled["facts"].items()}
            found = [
                ({ids[one.id] for one in await memories.recall(text, ())}, set(wanted))
                for text, *wanted in labelled["messages"]
            ]
        hits, wanted = sum(len(got & want) for got, want in found), sum(len(want) for _, want in found)
        wrong = sum(bool(got - want) for got, want in found)
        report(f"Recall, {path.stem}", f"{hits} of {wanted} recalled; a wrong one on {wrong} of {len(found)} messages")
    with scratch():
        memories = Memories(Workspace(Tenancy(str(Path.cwd()), "logs", "journal", "state"), print))
        rng, words = (
            random.Random(1),
            sorted(set(" ".join(labelled["facts"].values()).split())) + [f"w{n}" for n in range(3000)],
        )
        for _ in range(10_000):
            await _save(memories, " ".join(rng.choices(words, k=12)))
        times = []
        for text, *_ in labelled["messages"]:
            started = time.perf_counter()
            await memories.recall(text, ())
            times.append((time.perf_counter() - started) * 1000)
        report("Recall among 10,000 memories", f"median {median(times):.1f} ms, worst {max(times):.1f} ms")


async def rereading():
    """The tokens that a real llama.cpp reads for each request of a session. Its replies are put aside for a script."""
    if not (url := os.getenv("REAL_SERVER_URL")):
        return

    def answer(request):
        body = request.body | {"stream": False, "stream_options": None, "max_tokens": 1}
        timings = httpx.post(f"{url}/chat/completions", json=body, timeout=600).json()["timings"]
        counts.append(f"{timings['prompt_n']} of {timings['prompt_n'] + timings['cache_n']}")
        return server.replies.popleft()

    @contextlib.asynccontextmanager
    async def opened():
        agent = await Agent.open(load_settings(url=server.url, mode="auto", session="long"), Recorder(()))
        yield agent
        await agent.close()

    async def step(name, work, *replies):
        server.script(*replies)
        counts.clear()
        await work
        report(name, ", ".join(counts))

    with scratch() as server:
        counts, server.answer = [], answer
        async with opened() as agent:
            await step("First turn", agent.send("Count."), run("seq 40"), run("seq 41"), "Counted.")
            await agent.set_mode("yolo")
            await step("After a change of mode", agent.send("Again."), "Yes.")
            await step("A sub-agent, and back", agent.send("Go."), call("task", prompt="Help."), "Yes.", "Done.")
        async with opened() as agent:
            await step("Resumed", agent.send("More."), "More.")
            await step("The summary", agent.compact(), "We counted.")
            await step("After it", agent.send("Next."), "Next.")


async def meter():
    """The meter just before a request, against the count that the server then gives for it."""
    if not (url := os.getenv("REAL_SERVER_URL")):
        return report("The meter's error", "skipped: REAL_SERVER_URL names no server")
    rng = random.Random(1)
    samples = {
        "prose": (CHECKOUT / "docs/context.md").read_text()[:2500],
        "code": (CHECKOUT / "tui_agent/workspace/commands/command.py").read_text()[:2500],
        "numbers": "\n".join(f"{n},{rng.random():.5f},{rng.randrange(99_999)}" for n in range(60)),
    }
    for name, text in samples.items():
        with scratch():
            agent, user = await work(url, "Say hi.", f"{text}\n\nSay only: ok", max_iter=1, mode="ask")
            last_request = max(n for n, event in enumerate(user.events) if isinstance(event, Requesting))
            shown = [event for event in user.events[:last_request] if isinstance(event, ContextUsed)][-1].tokens
            served = [one for one in agent.messages if one.type == "reply"][-1].usage.input
            report(f"The meter on {name}", f"{shown:,} against {served:,} ({shown / served - 1:+.1%})")
    return None


ALL = (compaction, code_mode, recall, rereading, meter)
