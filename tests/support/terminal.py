"""The real program on a real pseudo-terminal, seen through a terminal emulator."""

import asyncio
import contextlib
import fcntl
import os
import subprocess
import sys
import termios

import pyte

from tests.support.system import until


class Terminal:
    def __init__(self, *arguments, size=(100, 30), program=("-m", "tui_agent"), emulates=True, **variables):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, size[::-1])
        self.modes = termios.tcgetattr(self.slave)
        self.raw = bytearray()
        self._emulates = emulates
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, *program, *arguments],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "SSH_CONNECTION": "test"} | variables,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        asyncio.get_running_loop().add_reader(self.master, self._read)

    @property
    def text(self):
        return "\n".join(self._screen.display)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")

    async def shows(self, text):
        await until(lambda: text in self.text, lambda: self.text)

    async def redrawn(self):
        """The screen of a terminal that was not being emulated."""
        self._emulates = True
        termios.tcsetwinsize(self.master, (self._screen.lines, self._screen.columns))
        await asyncio.sleep(1)
        return self.text

    async def exit_code(self):
        await until(lambda: self.process.poll() is not None, lambda: self.text)
        await asyncio.sleep(0.05)
        return self.process.returncode

    def hang_up(self):
        asyncio.get_running_loop().remove_reader(self.master)
        os.close(self.master)
        self.master = None

    def _read(self):
        with contextlib.suppress(OSError):
            data = os.read(self.master, 1 << 16)
            self.raw += data
            if self._emulates:
                self._stream.feed(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.master:
            self.hang_up()
        os.close(self.slave)
