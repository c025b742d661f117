"""Passes a key on: to a command as bytes, or to a binding in the order that it was typed."""

import asyncio
import re
from typing import Any

from textual.app import App
from textual.events import Key, Paste
from textual.keys import key_to_character
from textual.widgets import Input, TextArea

from tui_agent.ui.keyboard.decoding import END, START

PLAIN = {"enter": "\r", "tab": "\t", "backspace": "\x7f", "escape": "\x1b", "space": " "}
FINALS = dict(zip(("up", "down", "right", "left", "home", "end", "f1", "f2", "f3", "f4"), "ABCDHFPQRS", strict=True))
NUMBERS = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6}
NUMBERS |= {f"f{key}": number for key, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}
MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4}


def keystroke(event: Key | Paste) -> bytes:
    """As xterm sends it. Empty for a key that it has no way to send."""
    if isinstance(event, Paste):
        return (START + re.sub(r"\r?\n", "\r", event.text) + END).encode(errors="replace")
    *held, name = event.key.split("+")
    bits = sum(MODIFIERS.get(one, 0) for one in held)
    if name in FINALS:
        introducer = f"[1;{bits + 1}" if bits else "O" if name.startswith("f") else "["
        return f"\x1b{introducer}{FINALS[name]}".encode()
    if name in NUMBERS:
        return f"\x1b[{NUMBERS[name]}{f';{bits + 1}' if bits else ''}~".encode()
    if event.key == "shift+tab":
        return b"\x1b[Z"
    text = event.character or PLAIN.get(name) or key_to_character(name) or ""
    if "ctrl" in held and (text == " " or "@" <= text <= "z"):
        text = chr(ord(text) & 0x1F)
    elif "shift" in held:
        text = text.upper()
    return b"" if "super" in held or not text else ("\x1b" * ("alt" in held) + text).encode(errors="replace")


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
