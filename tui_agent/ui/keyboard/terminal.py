"""Textual's driver, with our own reader and fewer demands on the terminal, which it can also lend to a program."""

import codecs
import contextlib
import os
import re
import select
import signal
import termios
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

from tui_agent.ui.keyboard.decoding import Decoder

# Of the kitty protocol: tell Shift+Enter from Enter, and name the Latin key under a letter. Text stays plain text.
KEYBOARD_FLAGS = 1 | 4
TEXTUALS_FLAGS = re.compile(r"\x1b\[>\d+u")
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;\a\x1b[23;2t"  # Blank, where the terminal cannot save one.
TO_LEND = "\x1b[=0u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[m\x1b[H\x1b[2J"
# A program that is killed leaves its margins, character set, keypad, mouse and cursor as they were.
TO_TAKE_BACK = (
    "\x18\x1b[m\x1b[r\x1b(B\x0f\x1b>\x1b[4l\x1b[>4m\x1b[0 q\x1b[?1;5;6;1002;1016;2026;2048l"
    f"\x1b[={KEYBOARD_FLAGS}u\x1b[?1004h\x1b[?2004h\x1b[?7l\x1b[?25l\x1b[2J"
)


def suspend(app: App[Any]) -> None:
    """Textual would stop this process alone, and so hang under `make`, or where no shell can bring it back."""
    if not app.is_headless:
        with app.suspend():
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.killpg(0, signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, handler)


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
        self._borrower: Callable[[bytes], object] | None = None
        self._title = ""
        self._is_suspended = False

    def set_title(self, title: str) -> None:
        if title != self._title and not self._borrower:
            self._title = title
            self.write(f"\x1b]2;{title}\a")

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write(SAVE_TITLE + f"\x1b]2;{self._title}\a" * bool(self._title))

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._is_suspended = True

    def resume_application_mode(self) -> None:
        self._is_suspended = False
        super().resume_application_mode()

    def write(self, data: str) -> None:
        if not self._is_suspended:  # Textual's writer has stopped then, and would block once its queue was full.
            super().write(f"\x1b[>{KEYBOARD_FLAGS}u" if TEXTUALS_FLAGS.fullmatch(data) else data)

    @contextlib.contextmanager
    def lent(self, on_input: Callable[[bytes], object]) -> Iterator[None]:
        """Meanwhile the terminal is blank and raw, and its input goes unread to `on_input`, on the event loop."""
        modes = termios.tcgetattr(self.fileno)
        termios.tcsetattr(self.fileno, termios.TCSANOW, [modes[0], modes[1] & ~termios.OPOST, *modes[2:]])
        self._disable_mouse_support()
        self.write(TO_LEND)
        self._borrower = on_input
        try:
            yield
        finally:
            self._borrower, self._title = None, ""
            self.write(TO_TAKE_BACK)
            self._enable_mouse_support()
            with contextlib.suppress(termios.error):  # It may have hung up.
                termios.tcsetattr(self.fileno, termios.TCSANOW, modes)

    def stop_application_mode(self) -> None:
        if self._borrower:
            self.write(TO_TAKE_BACK)
        self.write(RESTORE_TITLE)
        super().stop_application_mode()

    def run_input_thread(self) -> None:
        """Textual's own wakes ten times a second, and dies on a byte that is not UTF-8."""
        decoder, utf8 = Decoder(), codecs.getincrementaldecoder("utf-8")("replace")
        alarm = self.exit_event.alarm
        while not self.exit_event.is_set():
            ready = select.select([self.fileno, alarm], [], [], decoder.patience)[0]
            if alarm in ready:
                os.read(alarm, 64)
            elif ready and not (data := self._read()):
                return
            elif ready and (borrower := self._borrower):
                self._loop.call_soon_threadsafe(borrower, data)
            else:
                for event in decoder.feed(utf8.decode(data)) if ready else decoder.give_up():
                    self.process_message(event)

    def _run_input_thread(self) -> None:
        """Textual would end with a traceback and exit code 0."""
        try:
            self.run_input_thread()
        except Exception as error:
            self._app.call_later(self._app._handle_exception, error)

    def _query_in_band_window_resize(self) -> None:
        """SIGWINCH says as much, and reaches us while a program has the keyboard too."""

    def _read(self) -> bytes:
        """Empty once the terminal has gone."""
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
