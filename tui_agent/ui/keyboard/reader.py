"""Reads the terminal for Textual, whose own reader wakes ten times a second and dies on a byte that is not UTF-8."""

import codecs
import os
import select
import socket
from typing import Any

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import LinuxDriver

from tui_agent.ui.keyboard.pastes import Pastes


class TerminalReader(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._alarm, self._button = socket.socketpair()

    def run_input_thread(self) -> None:
        parser, pastes, decoder = XTermParser(), Pastes(), codecs.getincrementaldecoder("utf-8")("replace")
        ready: list[object] = []
        while not self.exit_event.is_set():
            # After any input, one more wake-up tells a lone Esc from the start of a sequence.
            ready = select.select([self.fileno, self._alarm], [], [], ESCAPE_DELAY if ready else None)[0]
            if self._alarm in ready:
                self._alarm.recv(64)
                self.exit_event.wait(ESCAPE_DELAY)
            elif not ready:
                for event in parser.tick():
                    self.process_message(event)
            elif data := self._read():
                for part in pastes.sift(decoder.decode(data)):
                    for event in parser.feed(part) if isinstance(part, str) else [part]:
                        self.process_message(event)
            else:
                return

    def disable_input(self) -> None:
        self._button.send(b".")
        super().disable_input()

    def close(self) -> None:
        super().close()
        self._alarm.close()
        self._button.close()

    def _read(self) -> bytes:
        """Empty once the terminal has gone."""
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
