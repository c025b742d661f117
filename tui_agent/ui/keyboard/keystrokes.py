"""The bytes that a terminal sends for a key."""

from textual.events import Key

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
