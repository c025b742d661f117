"""Reads the terminal for Textual, whose own reader wakes ten times a second and dies on a byte that is not UTF-8."""

import codecs
import os
import select
import threading
import weakref
from typing import Any

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

from tui_agent.ui.keyboard.pastes import Pastes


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
        alarm, ready = self.exit_event.alarm, list[int]()
        while not self.exit_event.is_set():
            # After any input, one more wake-up tells a lone Esc from the start of a sequence.
            ready = select.select([self.fileno, alarm], [], [], ESCAPE_DELAY if ready else None)[0]
            if alarm in ready:
                os.read(alarm, 64)
            elif not ready:
                for event in parser.tick():
                    self.process_message(event)
            elif data := self._read():
                for part in pastes.sift(decoder.decode(data)):
                    for event in parser.feed(part) if isinstance(part, str) else [part]:
                        self.process_message(event)
            else:
                return

    def _read(self) -> bytes:
        """Empty once the terminal has gone."""
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
