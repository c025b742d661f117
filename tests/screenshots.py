"""Redraws screenshots/ from the real app and a scripted model. Needs rsvg-convert, vim and the DejaVu fonts."""

import asyncio
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.screen import open_screen
from tests.support.server import ModelServer, Say, tool
from tests.support.system import write
from tui_agent.config.resolve import load_settings

FOLDER = Path(__file__).resolve().parents[1] / "screenshots"
CART = '''"""Prices a shopping cart."""


def total(items, discount=0):
    """The discount is a percentage."""
    subtotal = sum(price * count for price, count in items)
    return round(subtotal - discount, 2)
'''
TESTS = """from cart import total


def test_no_discount():
    assert total([(2.5, 4)]) == 10


def test_ten_percent_off():
    assert total([(25, 2)], discount=10) == 45
"""
ANSWER = """`total` took the discount off as an **amount**, but callers pass a percentage. It now reads:

```python
return round(subtotal * (1 - discount / 100), 2)
```

| Test | Before | After |
|---|---|---|
| `test_no_discount` | passed | passed |
| `test_ten_percent_off` | 40, not 45 | passed |
| `test_free` | new | passed |
"""
PYTEST = "pytest -q --tb=short"
FIX = tool("edit", path="cart.py", old="subtotal - discount", new="subtotal * (1 - discount / 100)")
COVER = tool(
    "edit",
    path="test_cart.py",
    old="== 45\n",
    new="== 45\n\n\ndef test_free():\n    assert total([(9, 1)], 100) == 0\n",
)
TASK, COMMENT = "The discount test fails. Fix it.", "Also refuse more than 100"
QUESTIONS = ("Run this command?", "Change 2 files?", "Run this command?")
LOG = """seq 200000 | awk '{ print "GET /cart/" $1, ($1 % 49999 ? "200 OK" : "500 timeout"), $1 % 97 " ms" }'"""


def drawn(screen, zoom=1):
    picture = screen.app.export_screenshot(title="tui-agent")
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ')
    picture = picture.replace("Fira Code", "DejaVu Sans Mono").replace("font-size: 20px", "font-size: 20.26px").encode()
    return subprocess.run(["rsvg-convert", "--zoom", str(zoom)], input=picture, check=True, capture_output=True).stdout


async def save(screen, name):
    await screen.pilot.pause(0.4)
    (FOLDER / f"{name}.png").write_bytes(drawn(screen))


class Film:
    def __init__(self, screen):
        self._screen, self._frames, self._milliseconds = screen, [], []

    async def hold(self, seconds):
        await self._screen.pilot.pause(0.15)
        self._frames.append(Image.open(io.BytesIO(drawn(self._screen, zoom=0.75))).convert("RGB"))
        self._milliseconds.append(round(seconds * 1000))

    async def type(self, text):
        for at in range(0, len(text), 4):
            await self._screen.type(text[at : at + 4])
            await self.hold(0.09)

    def save(self, name):
        """With one palette for every frame, each is stored as no more than what changed."""
        width, height = self._frames[0].size
        sample = Image.new("RGB", (width, height * len(self._frames[::3])))
        for place, frame in enumerate(self._frames[::3]):
            sample.paste(frame, (0, height * place))
        palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self._frames)
        first.save(FOLDER / f"{name}.gif", save_all=True, append_images=rest, duration=self._milliseconds, loop=0)


def start(server, project, size):
    write(project / "cart.py", CART)
    write(project / "test_cart.py", TESTS)
    server.script(
        Say("", [PYTEST, tool("read", path="cart.py")], reasoning="Run the tests first, then read the code."),
        Say("The discount is applied as an amount.", [FIX, COVER]),
        Say("", [PYTEST]),
        Say(ANSWER, delay=0.002),
    )
    return open_screen(load_settings(url=server.url, project=project), size)


async def record(server, project):
    async with start(server, project, (116, 34)) as screen:
        film = Film(screen)
        await film.hold(0.8)
        await film.type(TASK)
        await screen.press("enter")
        for question in QUESTIONS:
            await screen.asks(question)
            await film.hold(1.8)
            await screen.answer("y")
        await screen.idle()
        await film.hold(3)
        await film.type("/diff")
        await screen.press("enter")
        await screen.shows("hunk 1 of")
        for key in ("", "j", "c"):
            await screen.press(*key.split())
            await film.hold(1.2)
        await film.type(COMMENT)
        for key in ("enter", "escape"):
            await screen.press(key)
            await film.hold(2.2)
        film.save("demo")


async def tour(server, project):
    async with start(server, project, (130, 40)) as screen:
        await save(screen, "empty")
        await screen.send(TASK)
        for name, question in zip(("approval", "diff", None), QUESTIONS, strict=True):
            await screen.asks(question)
            if name:
                await save(screen, name)
            await screen.answer("y")
        await screen.idle()
        await screen.press("ctrl+o", "[", "ctrl+o")
        await save(screen, "main")
        await screen.press("ctrl+g", "s")
        await save(screen, "context")
        await screen.press("ctrl+g")
        screen.app.theme = "dawn"
        await save(screen, "light")
        screen.app.theme = "dusk"
        await screen.press("ctrl+o", "]", "ctrl+o")
        await screen.pilot.resize_terminal(80, 24)
        await save(screen, "80x24")
        await screen.pilot.resize_terminal(130, 40)

        await screen.send("/diff")
        await screen.shows("hunk 1 of")
        await screen.press("j", "c")
        await screen.send(COMMENT)
        await save(screen, "review")
        await screen.press("escape")
        await screen.until(lambda: screen.app.prompt.text)
        screen.app.prompt.set_text("")

        await screen.turn(f"!{LOG}")
        await screen.press("ctrl+o", "g")
        await screen.send("/timeout")
        await screen.shows("1 of 4")
        await screen.press("n")
        await save(screen, "search")
        await screen.press("escape", "escape")

        server.script(Say("", ["vim -nu DEFAULTS cart.py"]), "It is open. Ctrl+T gives it your keys.")
        await screen.send("Open the cart in vim")
        await screen.asks("vim")
        await screen.answer("y")
        await screen.idle()
        await screen.press("ctrl+t")
        await screen.pilot.pause(0.4)
        await screen.type("/discount\n")
        await save(screen, "job")


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, ModelServer() as server:
        for name in [name for name in os.environ if name.startswith(("XDG_", "AGENT_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ |= {"HOME": home, "AGENT_DOWNLOAD_VOCABULARY": "false", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        server.pages["/v1/models"] = {"data": [{"id": "scripted-model", "max_model_len": 8192}]}
        for scene in (record, tour):
            asyncio.run(scene(server, Path(home, "shop")))


if __name__ == "__main__":
    main()
