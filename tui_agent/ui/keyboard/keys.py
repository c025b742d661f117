"""Passes a key on: to a command as bytes, or to a binding in the order that it was typed."""

import asyncio
from typing import Any

from textual.app import App
from textual.events import Key
from textual.widgets import Input, TextArea

NAMED = {
    "enter": "\r",
    "tab": "\t",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "delete": "\x1b[3~",
}


def keystroke(event: Key) -> bytes:
    if event.key in NAMED:
        return NAMED[event.key].encode()
    letter = event.key.removeprefix("ctrl+")
    if letter != event.key and len(letter) == 1:
        return bytes([ord(letter) & 0x1F])
    return (event.character or "").encode(errors="replace") if event.key != "escape" else b""


async def run_binding_in_order(app: App[Any], event: Key) -> bool:
    """False if the key is bound to nothing, and so is the focused widget's to take.

    Textual hands a letter straight to that widget, but runs a binding only once its key has bubbled back to the app.
    When keys arrive together, as they do over SSH, letters would overtake the Backspace, Tab or Enter before them.
    """
    screen, focused = app.screen, app.focused  # A dialog that opens during the wait below must not take this key.
    if not focused or (event.is_printable and isinstance(focused, TextArea | Input)):
        return False
    caught_up: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if focused.call_later(caught_up.set_result, None):
        await asyncio.wait([caught_up], timeout=1)
    if focused.check_consume_key(event.key, event.character) or not (bound := screen.active_bindings.get(event.key)):
        return False
    return await app.run_action(bound.binding.action, bound.node)
