"""What the benchmarks share: a scratch home, the real screen on a terminal, and a way to print figures."""

import asyncio
import contextlib
import itertools
import os
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.server import ModelServer
from tests.support.terminal import Terminal

CHECKOUT = Path(__file__).resolve().parents[2]


def report(name, figure):
    print(f"| {name} | {figure} |", flush=True)


@contextlib.contextmanager
def scratch():
    """Yields a scripted server, with the current folder an empty project."""
    with tempfile.TemporaryDirectory() as root, ModelServer() as server, contextlib.chdir(root):
        for name in [name for name in os.environ if name.startswith(("XDG_", "AGENT_"))]:
            del os.environ[name]
        os.environ |= {"HOME": f"{root}/home", "AGENT_DOWNLOAD_VOCABULARY": "false"}
        server.pages["/v1/models"] = {"data": [{"id": "mock", "max_model_len": 100_000_000}]}
        Path("project").mkdir()
        os.chdir("project")
        yield server


class Timed(Terminal):
    """Looks only at the raw bytes, as emulating the screen would take longer than drawing it."""

    def __init__(self, server, *arguments):
        self.started = time.perf_counter()
        self._letters = map(chr, itertools.count(0x4E00))
        super().__init__("--url", server.url, "--max-iter", "9999", *arguments, size=(120, 40), emulates=False)

    async def sees(self, text, since=0):
        """Seconds until the text is drawn."""
        started = time.perf_counter()
        while self.raw.find(text.encode(), since) < 0:
            since = max(since, len(self.raw) - 100)
            assert time.perf_counter() - started < 60, text
            await asyncio.sleep(0.001)
        return time.perf_counter() - started

    async def after(self, keys, text):
        since = len(self.raw)
        self.type(keys)
        return await self.sees(text, since)

    async def key_delays_until(self, is_done):
        """Types a letter and erases it, over and over, and words the delays."""
        delays = []
        while not delays or not is_done():
            letter = next(self._letters)
            delays.append(await self.after(letter, letter))
            self.type("\x7f")
            await asyncio.sleep(0.03)
        return f"keys p90 {sorted(delays)[len(delays) * 9 // 10] * 1000:.0f} ms, worst {max(delays) * 1000:.0f} ms"

    @property
    def memory(self):
        return f"{psutil.Process(self.process.pid).memory_info().rss / 1e6:.0f} MB"
