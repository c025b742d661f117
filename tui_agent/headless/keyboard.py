"""Reads lines from the user's terminal, even when stdin is a pipe."""

import asyncio
import os
import sys
import termios


class Keyboard:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    def find(cls) -> "Keyboard | None":
        """There is none in a background job, or when nobody is watching any of our streams."""
        try:
            descriptor = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            return cls(os.open(os.ttyname(0), os.O_RDWR | os.O_NOCTTY)) if os.isatty(0) else None
        if any(map(os.isatty, (0, 1, 2))) and os.tcgetpgrp(descriptor) == os.getpgrp():
            return cls(descriptor)
        os.close(descriptor)
        return None

    async def read_line(self, prompt: str, *, secret: bool = False) -> bytes:
        """With its newline; empty at end-of-file."""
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
