"""Copies text by every route that may reach the user's clipboard, and reads an image from it."""

import asyncio
import re
from pathlib import Path
from typing import Any

from textual.app import App

from tui_agent.base.errors import AgentError
from tui_agent.base.text import byte_size, count
from tui_agent.ui.desktop import is_remote, run, usable

LIMIT = 10_000_000
COPIERS = {
    ("tmux", "load-buffer", "-w", "-"): "TMUX",
    ("pbcopy",): "",
    ("wl-copy",): "WAYLAND_DISPLAY",
    ("xclip", "-selection", "clipboard"): "DISPLAY",
    ("xsel", "--clipboard", "--input"): "DISPLAY",
    ("clip.exe",): "WSL_DISTRO_NAME",
}
PASTERS: dict[tuple[str, ...], str] = {
    ("osascript", "-e", "the clipboard as «class PNGf»"): "",
    ("wl-paste", "--type", "image/png"): "WAYLAND_DISPLAY",
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"): "DISPLAY",
}


def copy(app: App[Any], text: str, what: str) -> None:
    if len(text) > LIMIT:
        app.notify(f"Cannot copy over {byte_size(LIMIT)}.", severity="error")
    elif text:
        app.copy_to_clipboard(text)  # OSC 52 crosses SSH, but macOS Terminal ignores it and tmux drops it by default.
        app.run_worker(_finish_copying(app, text, f"{what} ({count(len(text.splitlines()), 'line')})"))


async def image() -> bytes:
    """Raises unless the clipboard holds one."""
    if not (pasters := usable(PASTERS)):
        where = "Over SSH the clipboard is out of reach" if is_remote() else "Reading it needs wl-paste or xclip"
        raise AgentError(f"No image was pasted. {where}: save the image, and name it with @.")
    for paster in pasters:
        data = await asyncio.to_thread(run, paster) or b""
        if as_hex := re.fullmatch(rb"\W*data PNGf([0-9A-F]+)\W*", data):  # AppleScript's way to print bytes.
            data = bytes.fromhex(as_hex[1].decode())
        if data.startswith(b"\x89PNG"):
            return data
    raise AgentError("The clipboard holds no image. Paste text with the terminal's own key.")


async def _finish_copying(app: App[Any], text: str, what: str) -> None:
    """A terminal never says whether it took OSC 52, so only a program's success counts as a copy."""
    copiers = [] if app.is_headless else usable(COPIERS)
    done = {Path(one[0]).name for one in copiers if await asyncio.to_thread(run, one, text.encode()) is not None}
    if done - {"tmux"}:
        app.notify(f"Copied {what}", timeout=2)
    elif done:
        app.notify(f"Put {what} in tmux's buffer, and offered it to the terminal's clipboard.", timeout=4)
    else:
        app.notify(f"Offered {what} to the terminal's clipboard. Some terminals ignore that (OSC 52).", timeout=4)
