"""Cuts a response body into JSON objects, whether it is server-sent events, JSON lines or one JSON document.

Lines are split as bytes. Text splitters also break on U+2028, which is legal inside a JSON string.
"""

import json

from tui_agent.base.messages import Json
from tui_agent.base.text import byte_size
from tui_agent.providers.failures import ServerError

EVENT_LIMIT = 32_000_000
DONE: Json = {"type": "[DONE]"}

_parse = json.JSONDecoder(strict=False).decode


class Framer:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Json]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        events: list[Json] = []
        for piece in chunk.splitlines(keepends=True):
            self._line += piece
            if piece.endswith((b"\n", b"\r")):
                self._end_line(events)
        if len(self._line) + len(self._data) > EVENT_LIMIT:
            raise ServerError(f"The server sent over {byte_size(EVENT_LIMIT)} as one event. Check --url.")
        return events

    def finish(self) -> list[Json]:
        events: list[Json] = []
        self._end_line(events)
        self._flush(events)
        return events

    def _end_line(self, events: list[Json]) -> None:
        line = self._line.removeprefix(b"\xef\xbb\xbf").strip()
        self._line.clear()
        if line.startswith(b"<"):
            raise ServerError("The server answered with a web page, not a reply. Check --url.")
        if not line:
            return self._flush(events)
        if line.startswith((b":", b"event:", b"id:", b"retry:")):
            return None
        is_first = not self._data
        self._data += line.removeprefix(b"data:").lstrip()
        if self._data == b"[DONE]" or (is_first and line.endswith(b"}")):  # Nearly always a whole event.
            self._flush(events, may_continue=True)
        return None

    def _flush(self, events: list[Json], may_continue: bool = False) -> None:
        if self._data == b"[DONE]":
            events.append(DONE)
        elif self._data.startswith((b"{", b"[")):
            try:
                value = _parse(self._data.decode(errors="replace"))
            except (ValueError, RecursionError):
                if may_continue:
                    return
                raise ServerError("The server sent a broken piece of JSON.", transient=True) from None
            events += [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
        self._data.clear()
