"""Reads lines from the user's terminal, even when stdin is a pipe."""

import asyncio
import contextlib
import os
import sys
import termios
from collections.abc import Iterator


class Keyboard:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._one_at_a_time = asyncio.Lock()

    @staticmethod
    @contextlib.contextmanager
    def found() -> Iterator["Keyboard | None"]:
        """There is none in a background job, or when nobody is watching any of our streams."""
        with contextlib.ExitStack() as cleanup:
            keyboard = None
            with contextlib.suppress(OSError):
                name = os.ttyname(0) if os.isatty(0) else "/dev/tty"
                cleanup.callback(os.close, descriptor := os.open(name, os.O_RDWR | os.O_NOCTTY))
                if any(map(os.isatty, (0, 1, 2))) and not _is_in_background(descriptor):
                    keyboard = Keyboard(descriptor)
            yield keyboard

    async def read_line(self, prompt: str, *, secret: bool = False) -> bytes:
        """With its newline; empty at end-of-file."""
        async with self._one_at_a_time:
            return await self._read_line(prompt, secret)

    async def _read_line(self, prompt: str, secret: bool) -> bytes:
        modes = termios.tcgetattr(self._descriptor)
        wanted = [*modes[:3], modes[3] & ~termios.ECHO | termios.ECHONL if secret else modes[3], *modes[4:]]
        termios.tcsetattr(self._descriptor, termios.TCSAFLUSH, wanted)  # What was typed earlier answers nothing.
        sys.stderr.flush()
        os.write(self._descriptor, prompt.encode())
        os.set_blocking(self._descriptor, False)
        try:
            while True:
                try:
                    return os.read(self._descriptor, 4096)
                except BlockingIOError:
                    await asyncio.sleep(0.02)  # macOS cannot poll /dev/tty.
        finally:
            os.set_blocking(self._descriptor, True)
            termios.tcsetattr(self._descriptor, termios.TCSANOW, modes)


def _is_in_background(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except OSError:  # It is not our controlling terminal, so job control does not apply.
        return False
