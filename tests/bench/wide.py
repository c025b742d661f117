"""One-shot runs, many agents, the sandbox's proxy, the project's picture, and --on."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import psutil

import tui_agent
from tests.bench.rig import Timed, report, scratch
from tests.bench.speed import END, time_rounds
from tests.support.server import Say, run
from tests.support.system import write


async def one_shot():
    with scratch() as server:
        times = []
        for _ in range(9):
            started = time.perf_counter()
            argv = [sys.executable, "-m", "tui_agent", "--url", server.url, "-p", "hi"]
            subprocess.run(argv, input=b"", capture_output=True, check=True)
            times.append(time.perf_counter() - started)
        report("-p with one answer", f"{median(times) * 1000:.0f} ms")


async def agents():
    async def one(folder):
        write(folder / "a", "")
        async with tui_agent.open_agent(url=server.url, mode="yolo", project=folder) as agent:
            async for _ in agent.stream("go"):
                pass

    for count in (50, 500):
        with scratch() as server:
            server.answer = lambda request: run("date +%N") if len(request.texts("result")) < 3 else Say("done")
            started = time.perf_counter()
            for first in range(0, count, 50):
                await asyncio.gather(*(one(Path(str(n)).absolute()) for n in range(first, first + 50)))
            memory = psutil.Process().memory_info().rss / 1e6
            report(f"{count} agents, 50 at once", f"{time.perf_counter() - started:.1f} s, {memory:.0f} MB")


class Zeros(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        megabyte = bytes(1_000_000)
        for _ in range(int(self.path[1:])):
            self.wfile.write(megabyte)


async def download():
    with ThreadingHTTPServer(("127.0.0.2", 0), Zeros) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        for megabytes in (500, 5000):
            for mode in ("yolo", "auto"):
                with scratch() as server:
                    url = f"http://127.0.0.2:{site.server_port}/{megabytes}"
                    server.script(run(f"curl -sf -o /dev/null -w %{{time_total}} {url}"), END)
                    with Timed(server, "--mode", mode, "--allow", "net:127.0.0.2", "go") as screen:
                        await screen.sees("go")
                        keys = await screen.key_delays_until(lambda: server.count > 1)
                    report(f"{megabytes:,} MB in {mode}", f"{float(server.results[0].split()[-1]):.2f} s, {keys}")
        site.shutdown()


async def picture():
    for count in (10_000, 100_000):
        with scratch() as server:
            for n in range(count):
                write(Path(f"src/part{n // 1000}/unit{n // 50}/file{n}.py"), "")
            subprocess.run("git init -q && git add .", shell=True, check=True)
            async with tui_agent.open_agent(url=server.url) as agent:
                started = time.perf_counter()
                async for _ in agent.stream("hi"):
                    pass
                report(f"First answer among {count:,} files", f"{time.perf_counter() - started:.2f} s")


async def elsewhere():
    """BENCH_ON names the command, such as ssh to this machine."""
    for place in ((), ("--on", os.getenv("BENCH_ON", "env"))):
        with scratch() as server:
            gap, options = time_rounds(server, 200), ("--mode", "yolo", *place, "--project", os.getcwd(), "go")
            with Timed(server, *options) as screen:
                await screen.sees(END)
                report(f"A round {'there' if place else 'here'}", gap(slice(20, None)))
    with scratch() as server:
        server.script(run("yes $(seq -s '' 54) | head -c 100000000"), END)
        with Timed(server, *options[:-2], os.getcwd(), "go") as screen:
            await screen.sees("go")
            keys = await screen.key_delays_until(lambda: server.count > 1)
            report("100 MB from there", f"{time.perf_counter() - screen.started:.1f} s, {keys}, {screen.memory}")


ALL = (one_shot, agents, download, picture, elsewhere)
