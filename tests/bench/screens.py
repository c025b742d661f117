"""Full-screen programs, the review and attachments."""

import asyncio
import itertools
import random
import sys
import time
from pathlib import Path

import psutil
from PIL import Image

from tests.bench.rig import Timed, report, scratch
from tests.support.server import run
from tests.support.system import write

COUNTER = r"printf '\033[?1049h'; while :; do printf '\033[Hframe %d' $((i++)); done"
RAINBOW = r"""
import itertools, os, tty
tty.setraw(0)
os.write(1, b"\x1b[?1049h")
for frame in itertools.count():
    cells = (b"\x1b[38;5;%dm%c" % ((frame + n) % 256, 97 + (frame + n) % 26) for n in range(120 * 40 - 1))
    os.write(1, b"\x1b[H" + b"".join(cells))
"""
ECHO = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b[?1049hlistening")
while keys := os.read(0, 99):
    os.write(1, b"\x1b[H" + keys.replace(b"\x7f", b""))
"""


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


async def redraw():
    for name, command in (("A counter", COUNTER), ("Every cell in a new colour", f"{sys.executable} rainbow.py")):
        with scratch() as server, Timed(server, "--mode", "yolo") as screen:
            write(Path("rainbow.py"), RAINBOW)
            server.script(run(command), "It runs.")
            await screen.sees("mock")
            await screen.after("go\r", "It runs.")
            await screen.key_delays_until(after(3))
            before, process = screen.memory, psutil.Process(screen.process.pid)
            process.cpu_percent()
            keys = await screen.key_delays_until(after(20))
            figures = f"{keys}; {before}, then {screen.memory}; {process.cpu_percent():.0f}% of a core"
            report(f"{name}, redrawn without pause for 20 s", figures)


async def typing():
    for name, keys in (("the user's own program", f"!{sys.executable} echo.py\r"), ("the model's job", "go\r")):
        with scratch() as server, Timed(server, "--mode", "yolo") as screen:
            write(Path("echo.py"), ECHO)
            server.script(run(f"{sys.executable} echo.py"))
            await screen.sees("mock")
            shown = await screen.after(keys, "listening")
            await asyncio.sleep(0.5)
            screen.type("\x14" * (keys == "go\r"))
            await asyncio.sleep(0.5)
            report(f"Typing to {name}", f"shown in {shown * 1000:.0f} ms, {await screen.key_delays_until(after(4))}")


async def review():
    for files, lines in ((3, 100), (2000, 100), (1, 300_000)):
        with scratch() as server, Timed(server, "--mode", "yolo") as screen:
            for number in range(files):
                write(Path(f"f{number}.py"), "".join(f"value_{n} = {n}\n" for n in range(lines)))
            server.script(run("sed -i.bak 's/10$/11/' *.py; rm *.bak"))
            await screen.sees("mock")
            await screen.after("go\r", "changed")
            opened = await screen.after("/diff\r", "hunk 1 of")
            await asyncio.sleep(0.3)
            end = await screen.after("G", f"value_{lines - 90 + 3}" if files == 1 else f"{files} of {files}")
            reverted = await screen.after("r", "Bring back")
            figures = f"opens in {opened:.2f} s, End {end * 1000:.0f} ms, revert {reverted:.2f} s, {screen.memory}"
            report(f"/diff of {files:,} files of {lines:,} lines", figures)


async def attach():
    with scratch() as server, Timed(server) as screen:
        Image.frombytes("RGB", (4000, 3000), random.Random(1).randbytes(36_000_000)).save("a.png", compress_level=0)
        await screen.sees("mock")
        done = asyncio.create_task(screen.after("see @a.png now\r", "done"))
        await asyncio.sleep(0.05)
        keys = await screen.key_delays_until(done.done)
        report("A 36 MB image, scaled and sent", f"{done.result():.1f} s, {keys}")
        screen.paste("".join(itertools.repeat("a line of a log that goes on for fifty characters\n", 2000)))
        await screen.sees("Pasted")
        opened = await screen.after("\t", "fifty")
        report("Unfolding a 100 kB paste", f"{opened * 1000:.0f} ms, then {await screen.key_delays_until(after(1))}")


ALL = (redraw, typing, review, attach)
