"""Stdin and stdout, taken for the protocol alone. A thread serves each, so that they may be files of any kind."""

import asyncio
import contextlib
import os
import queue
import threading
from collections.abc import Callable

from tui_agent.base.files import write_all

LINE_LIMIT = 32_000_000
PARTING_PATIENCE = 2  # Seconds for the editor to read the last of what it was sent.


class Pipes:
    def __init__(self) -> None:
        """From here on, whatever else this process or a child prints goes to stderr, and it reads nothing."""
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self._loop = asyncio.get_running_loop()
        self._unsent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self.ended = asyncio.Event()

    def start(self, on_line: Callable[[bytes], None]) -> None:
        """Of a line that is over the limit, `on_line` gets enough to tell so."""
        threading.Thread(target=self._read, args=(on_line,), daemon=True).start()
        self._writer.start()

    def send(self, line: bytes) -> None:
        self._unsent.put(line + b"\n")

    @property
    def is_behind(self) -> bool:
        return not self._unsent.empty()

    def close(self) -> None:
        self._unsent.put(b"")
        self._writer.join(PARTING_PATIENCE)

    def _read(self, on_line: Callable[[bytes], None]) -> None:
        with contextlib.suppress(OSError), open(self._input, "rb", buffering=1 << 16) as file:
            while line := file.readline(LINE_LIMIT + 1):
                self._on_loop(on_line, line)
                while line and not line.endswith(b"\n"):
                    line = file.readline(1 << 20)
        self._on_loop(self.ended.set)

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                lines = [self._unsent.get() for _ in range(max(1, self._unsent.qsize()))]
                write_all(self._output, b"".join(lines))
                if b"" in lines:
                    break
        self._on_loop(self.ended.set)

    def _on_loop(self, callback: Callable[..., None], *arguments: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback, *arguments)
