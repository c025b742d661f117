"""Reads the terminal for Textual, whose own reader wakes ten times a second and dies on a byte that is not UTF-8."""

import codecs
import os
import select
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Key, Paste

START, END = "\x1b[200~", "\x1b[201~"
ESCAPE, ALT_ENTER = "\x1b", "\x1b[13;3u"
PASTE_LIMIT = 16_000_000


class Pastes:
    """Lifts pastes out of the input whole. Textual would parse them a character at a time, with no limit."""

    def __init__(self) -> None:
        self._pieces: list[str] | None = None  # None between pastes.
        self._size = 0
        self._undecided = ""  # It may be the start of END.

    def sift(self, data: str) -> Iterator[str | Paste]:
        """Of a paste that is over the limit, only enough is kept to show that it is."""
        while data:
            if self._pieces is None:
                keys, has_started, data = data.partition(START)
                if keys:
                    yield keys
                if has_started:
                    self._pieces, self._size = [], 0
                continue
            text, has_ended, data = (self._undecided + data).partition(END)
            decided = len(text) if has_ended else max(0, len(text) - len(END))
            self._undecided = text[decided:]
            if self._size <= PASTE_LIMIT:
                self._pieces.append(text[:decided].replace("\0", ""))
                self._size += len(self._pieces[-1])
            if has_ended:
                yield Paste("".join(self._pieces))
                self._pieces = None


class _StopSignal(threading.Event):
    """Setting it also wakes a `select` on `alarm`."""

    def __init__(self) -> None:
        super().__init__()
        self.alarm, self._button = os.pipe()
        for end in (self.alarm, self._button):
            weakref.finalize(self, os.close, end)

    def set(self) -> None:
        super().set()
        os.write(self._button, b".")


class TerminalDriver(LinuxDriver):
    exit_event: _StopSignal

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.exit_event = _StopSignal()

    def run_input_thread(self) -> None:
        parser, pastes, decoder = XTermParser(), Pastes(), codecs.getincrementaldecoder("utf-8")("replace")
        alarm, ready, held = self.exit_event.alarm, list[int](), ""
        while not self.exit_event.is_set():
            # After any input, one more wake-up tells a lone Esc from the start of a sequence.
            ready = select.select([self.fileno, alarm], [], [], ESCAPE_DELAY if ready else None)[0]
            if alarm in ready:
                os.read(alarm, 64)
                continue
            if ready and not (data := self._read()):
                return
            text = decoder.decode(data) if ready else ""
            if held and not text.startswith(("[", "O")):  # Alt and a key come in one piece, so this Esc stands alone.
                self.process_message(Key("escape", held))
                held = ""
            text, held = held + text, ""
            for part in pastes.sift(text):
                if isinstance(part, Paste):
                    self.process_message(part)
                    continue
                keys, held = (part[:-1], ESCAPE) if part.endswith(ESCAPE) and text.endswith(part) else (part, "")
                for event in parser.feed(keys.replace(f"{ESCAPE}\r", ALT_ENTER)) if keys else ():
                    self.process_message(event)
            for event in () if ready else parser.tick():
                self.process_message(event)

    def _read(self) -> bytes:
        """Empty once the terminal has gone."""
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
