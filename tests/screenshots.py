"""Regenerates screenshots/ from the real app and a scripted model. Needs rsvg-convert and the DejaVu fonts."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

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
"""
PYTEST = "pytest --no-header --tb=short"
FIX = tool("edit", path="cart.py", old="subtotal - discount", new="subtotal * (1 - discount / 100)")
LOG = """seq 200000 | awk '{ print "GET /cart/" $1, ($1 % 49999 ? "200 OK" : "500 timeout"), $1 % 97 " ms" }'"""


async def save(screen, name):
    await screen.pilot.pause(0.4)
    picture = screen.app.export_screenshot(title="tui-agent")
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ')
    picture = picture.replace("Fira Code", "DejaVu Sans Mono").replace("font-size: 20px", "font-size: 20.26px").encode()
    subprocess.run(["rsvg-convert", "--output", FOLDER / f"{name}.png"], input=picture, check=True)


async def tour(server, project):
    server.script(
        Say("", [PYTEST, tool("read", path="cart.py")], reasoning="Run the tests first, then read the code."),
        Say("The discount is applied as an amount.", [FIX]),
        Say("", [PYTEST]),
        Say(ANSWER, delay=0.002),
    )
    async with open_screen(load_settings(url=server.url, project=project), (130, 40)) as screen:
        await save(screen, "empty")
        await screen.send("The discount test fails. Fix it.")
        for name, shown in (("approval", "$ pytest"), ("diff", "Change cart.py?"), (None, "Run this command?")):
            await screen.asks(shown)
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
        await screen.pilot.resize_terminal(80, 24)
        await save(screen, "80x24")
        await screen.pilot.resize_terminal(130, 40)
        await screen.turn(f"!{LOG}")
        await screen.press("ctrl+o", "g")
        await screen.send("/timeout")
        await screen.shows("49999")
        await screen.press("n")
        await save(screen, "search")


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home, ModelServer() as server:
        for name in [name for name in os.environ if name.startswith(("XDG_", "AGENT_", "NO_COLOR"))]:
            del os.environ[name]
        os.environ |= {"HOME": home, "AGENT_DOWNLOAD_VOCABULARY": "false", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        server.pages["/v1/models"] = {"data": [{"id": "scripted-model", "max_model_len": 8192}]}
        write(Path(home, "shop/cart.py"), CART)
        write(Path(home, "shop/test_cart.py"), TESTS)
        asyncio.run(tour(server, Path(home, "shop")))


if __name__ == "__main__":
    main()
